//! Ways to reword a request, for hosts and models of one format that disagree on what is valid.
//!
//! A model's name does not tell which it needs, but its refusal does. What worked is kept for later requests.

use crate::ModelErrorKind;

/// What to try, in order, when a refusal's body holds one of these signs in lower case.
pub(crate) type Remedies = &'static [(Concession, &'static [&'static str])];

/// A refused file stays in the history, where it would fail every later message too.
const FOR_ANY_FORMAT: Remedies = &[
    (Concession::NoEarlierMedia, &["image", "multimodal", "vision", "pdf", "file", "invalid message format"]),
    // A host need not say what it found wrong.
    (Concession::NoReasoningTextOnce, &[""]),
    (Concession::NoEarlierMedia, &[""]),
    (Concession::NoEarlierFiles, &[""]),
];

/// What may help after an error of this kind, given a format's own remedies.
pub(crate) fn remedies(
    kind: ModelErrorKind,
    own: Remedies,
) -> impl Iterator<Item = &'static (Concession, &'static [&'static str])> {
    let lists: [Remedies; 2] = match kind {
        ModelErrorKind::InvalidRequest => [own, FOR_ANY_FORMAT],
        ModelErrorKind::ContextLength => [&[], &[(Concession::NoEarlierFiles, &[""])]],
        _ => [&[], &[]],
    };
    lists.into_iter().flatten()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Concession {
    /// Leave out signed blocks, which a change of account or of the history can void.
    NoSignedData,
    /// Send `reasoning_content` with every earlier reply, even if it is empty.
    AllReasoningText,
    /// Send no reasoning text back.
    NoReasoningText,
    /// The same as a guess. That the next request gets through does not show that it was right.
    NoReasoningTextOnce,
    /// Name the output limit `max_completion_tokens`.
    MaxCompletionTokens,
    /// Leave out `stream_options`.
    NoStreamOptions,
    /// Replace call ids by numbers of nine digits.
    ShortCallIds,
    /// Put a reply before a user message that follows a result or another user message.
    AlternatingRoles,
    /// Do not ask for encrypted reasoning.
    NoEncryptedReasoning,
    /// Do not ask for a summary of the reasoning.
    NoReasoningSummary,
    /// Give an effort as a budget, or a budget as an effort.
    OtherThinkingMode,
    /// Turn thinking off with `between_tools`, not `disabled`.
    ThinkingBetweenTools,
    /// Keep the thinking level from low to high.
    UsualThinkingLevel,
    /// Send notes for the images and PDFs before the newest message. If its own are at fault, its user is told.
    NoEarlierMedia,
    /// The same, and for text files too.
    NoEarlierFiles,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Concessions(u16);

impl Concessions {
    pub(crate) fn has(self, concession: Concession) -> bool {
        self == self.and(concession)
    }

    pub(crate) fn and(self, concession: Concession) -> Self {
        Self(self.0 | 1 << concession as u16)
    }

    /// Adds one, in place of its opposite.
    pub(crate) fn with(self, concession: Concession) -> Self {
        match concession {
            Concession::AllReasoningText => self.without(Concession::NoReasoningText).and(concession),
            Concession::NoReasoningText => self.without(Concession::AllReasoningText).and(concession),
            _ => self.and(concession),
        }
    }

    /// Those that are about the model, and not about one conversation.
    pub(crate) fn lasting(self) -> Self {
        use Concession::*;
        [NoSignedData, NoReasoningTextOnce, NoEarlierMedia, NoEarlierFiles].into_iter().fold(self, Self::without)
    }

    fn without(self, concession: Concession) -> Self {
        Self(self.0 & !(1 << concession as u16))
    }
}
