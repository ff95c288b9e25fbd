//! Files that users attach: taking them in, and giving them back.

mod intake;
mod loading;

use std::sync::Arc;

use aws_lc_rs::digest::{self, SHA256};
use throughline_core::{Attachment, AttachmentId, ConversationId, MAX_ATTACHMENTS, Refusal, RefusalCode, UserId};

pub(crate) use self::loading::{MAX_LOADED_BYTES, Room, files_of};
use crate::{
    Caller, Runtime,
    actor::NewRun,
    agent::ReadyAgent,
    request::{Reply, Request, unexpected_reply},
    runtime::store_refusal,
};

/// Room for a full quota of uploads comes back only as they are sent or expire.
const QUOTA_RETRY_MILLIS: u64 = 3_600_000;

/// A file to upload.
#[derive(Clone, Debug, Default)]
pub struct NewAttachment {
    /// Its name. Any folder before it is dropped.
    pub name: String,
    /// Its bytes, which decide its type.
    pub data: Vec<u8>,
    /// The agent that it is for, as in a send.
    pub agent: Option<String>,
    /// The conversation that it is for, which need not exist yet.
    pub conversation_id: Option<ConversationId>,
}

impl Runtime {
    /// Keeps a file for a message to come, unless the agent's model could not take it. It is safe to repeat.
    pub async fn upload(&self, caller: &Caller, upload: NewAttachment) -> Result<Attachment, Refusal> {
        let (NewAttachment { name, data, agent, conversation_id }, limits) = (upload, &self.0.settings.limits);
        if data.len() > limits.attachment_size {
            return Err(RefusalCode::TooLarge
                .because(format!("the file is over the limit of {} bytes", limits.attachment_size)));
        }
        let user = caller.user.clone();
        let describing = tokio::task::spawn_blocking(move || describe(&user, &name, data));
        let (about, data) =
            describing.await.map_err(|_| RefusalCode::Unavailable.because("the file could not be read"))??;
        let agent = match conversation_id {
            Some(id) => Some(self.agent_for(caller, &id, self.chosen_run(caller, &id, agent).await?).await?),
            // The application picks an agent for each conversation, so only the send can tell.
            None if self.0.settings.chooser.is_some() => None,
            None => Some(NewRun::new(caller, agent).agent_among(&self.0.agents, None)?),
        };
        agent.iter().try_for_each(|agent| check(agent, &about, &data))?;

        let (store, quota) = (self.0.store.attachments(), limits.unsent_attachments as u64);
        let full = || {
            RefusalCode::LimitReached
                .because(format!("the uploads that wait for a message would be over {quota} bytes"))
        };
        store
            .put(&caller.user, &about, data, self.0.now(), quota)
            .await
            .map_err(store_refusal)?
            .map_err(|_| full().for_millis(QUOTA_RETRY_MILLIS))?;
        Ok(about)
    }

    /// One of the caller's attachments, with its bytes.
    pub async fn attachment(&self, caller: &Caller, id: &AttachmentId) -> Result<(Attachment, Vec<u8>), Refusal> {
        self.0.store.attachments().read(&caller.user, id).await.map_err(store_refusal)?.ok_or_else(unknown_attachment)
    }

    /// Describes a message's files, if the model that would get them can take them all.
    pub(crate) async fn attach(
        &self,
        caller: &Caller,
        id: &ConversationId,
        run: &NewRun,
        files: &[AttachmentId],
    ) -> Result<Vec<Attachment>, Refusal> {
        if files.len() > MAX_ATTACHMENTS {
            return Err(
                RefusalCode::InvalidValue.because(format!("a message can have {MAX_ATTACHMENTS} `attachments`"))
            );
        }
        let (agent, mut attached) = (self.agent_for(caller, id, run.clone()).await?, Vec::<Attachment>::new());
        for file in files {
            if attached.iter().all(|earlier| earlier.id != *file) {
                let (about, data) = self.attachment(caller, file).await?;
                check(agent, &about, &data)?;
                attached.push(about);
            }
        }
        agent.model.check_attachments(&attached).map_err(|why| RefusalCode::UnsupportedAttachment.because(why))?;
        Ok(attached)
    }

    async fn agent_for(&self, caller: &Caller, id: &ConversationId, run: NewRun) -> Result<&Arc<ReadyAgent>, Refusal> {
        match self.ask(caller, id, Request::Agent(run)).await? {
            Reply::Agent(name) => self.0.agents.get(&name).ok_or_else(unexpected_reply),
            _ => Err(unexpected_reply()),
        }
    }
}

pub(crate) fn unknown_attachment() -> Refusal {
    RefusalCode::UnknownAttachment.because("there is no such attachment: upload it again")
}

fn check(agent: &ReadyAgent, about: &Attachment, data: &[u8]) -> Result<(), Refusal> {
    agent.model.check_attachment(about, Some(data)).map_err(|why| intake::unsupported(&about.name, &why))
}

/// The id is the file's own, so a second upload takes no room. With the user in it, it tells nothing of the bytes.
fn describe(user: &UserId, name: &str, data: Vec<u8>) -> Result<(Attachment, Vec<u8>), Refusal> {
    let name = intake::plain_name(name)?;
    let (media_type, data) = intake::recognize(data).map_err(|why| intake::unsupported(&name, &why))?;
    let mut digest = digest::Context::new(&SHA256);
    for part in [user.as_bytes(), name.as_bytes(), &data] {
        digest.update(&(part.len() as u64).to_be_bytes());
        digest.update(part);
    }
    let id = format!("att_{}", hex::encode(&digest.finish().as_ref()[..16])).into();
    Ok((Attachment { id, name, media_type, size: data.len() as u64 }, data))
}
