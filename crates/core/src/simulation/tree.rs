//! What versions are meant to be: a tree of messages, each of which remembers the child that was last shown.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use crate::*;

#[derive(Default)]
pub(super) struct Tree {
    /// The root has no id.
    nodes: HashMap<Option<MessageId>, Node>,
    /// Every message, in the order that they were made.
    pub(super) made: Vec<MessageId>,
    /// The message that the current run's first is to be a version of.
    replacing: Option<MessageId>,
    todos_while_replacing: Option<Vec<Todo>>,
}

#[derive(Default)]
struct Node {
    parent: Option<MessageId>,
    message: Option<Arc<Message>>,
    children: Vec<MessageId>,
    shown: Option<MessageId>,
    /// The last list that was set right after this message.
    todos: Option<Vec<Todo>>,
}

impl Tree {
    /// Takes in an input that was accepted. Of its records, only those of runs, messages and calls are looked at.
    pub(super) fn follow(&mut self, input: &Input, records: &[Record]) {
        let last = self.path().last().map(|node| node.message.clone().unwrap());
        let replaced = match input {
            Input::Replace(id, ..) | Input::Regenerate(id, _) => Some(id.clone()),
            Input::Retry(_) => {
                last.filter(|last| last.role == Role::Assistant && last.calls().is_empty()).map(|last| last.id.clone())
            }
            Input::SetTodos(todos) if self.replacing.is_some() => {
                return self.todos_while_replacing = Some(todos.clone());
            }
            Input::SetTodos(todos) => return self.node(Some(last.unwrap().id.clone())).todos = Some(todos.clone()),
            _ => None,
        };
        for record in records {
            match record {
                Record::RunStarted { .. } => self.replacing.clone_from(&replaced),
                Record::RunEnded(_) => (self.replacing, self.todos_while_replacing) = (None, None),
                Record::Call(id, change) => {
                    let mut messages = self.nodes.values_mut().filter_map(|node| node.message.as_mut());
                    change.apply_to(messages.find_map(|message| Message::call_mut(message, id)).unwrap());
                }
                _ => {}
            }
            record.message().into_iter().for_each(|message| self.add(message));
        }
        if let Input::SelectVersion(id) = input {
            let parent = self.node(Some(id.clone())).parent.clone();
            self.node(parent).shown = Some(id.clone());
        }
    }

    /// The current branch.
    pub(super) fn messages(&self) -> Vec<Arc<Message>> {
        let with_versions = |node: &Node| {
            let versions = Some(self.nodes[&node.parent].children.clone()).filter(|versions| versions.len() > 1);
            Arc::new(Message { versions, ..Message::clone(node.message.as_ref().unwrap()) })
        };
        self.path().map(with_versions).collect()
    }

    /// Every branch.
    pub(super) fn exported(&self) -> Vec<ExportedMessage> {
        let current = HashSet::<_>::from_iter(self.path().map(|node| &node.message.as_ref().unwrap().id));
        let export = |id: &MessageId| {
            let Node { message, parent, .. } = &self.nodes[&Some(id.clone())];
            let message = Message { versions: None, ..Message::clone(message.as_ref().unwrap()) };
            ExportedMessage { message, parent_id: parent.clone(), current: current.contains(id) }
        };
        self.made.iter().map(export).collect()
    }

    pub(super) fn todos(&self) -> Vec<Todo> {
        let lists = self.path().filter_map(|node| node.todos.as_ref());
        lists.chain(&self.todos_while_replacing).last().cloned().unwrap_or_default()
    }

    fn path(&self) -> impl Iterator<Item = &Node> {
        let next = |node: &&Node| {
            let shown = node.shown.clone().filter(|shown| Some(shown) != self.replacing.as_ref())?;
            self.nodes.get(&Some(shown))
        };
        std::iter::successors(self.nodes.get(&None), next).skip(1)
    }

    fn add(&mut self, message: &Arc<Message>) {
        let parent = self.path().last().map(|node| node.message.as_ref().unwrap().id.clone());
        let (id, todos) = (message.id.clone(), self.todos_while_replacing.take());
        self.node(parent.clone()).children.push(id.clone());
        self.node(parent.clone()).shown = Some(id.clone());
        *self.node(Some(id.clone())) = Node { parent, message: Some(message.clone()), todos, ..Node::default() };
        self.made.push(id);
        self.replacing = None;
    }

    fn node(&mut self, id: Option<MessageId>) -> &mut Node {
        self.nodes.entry(id).or_default()
    }
}
