//! Reading attachments into memory for a model call, within a bound for each user.

use throughline_core::{AttachedFile, Refusal, Turn, UserId};
use tokio::sync::OwnedSemaphorePermit;

use crate::runtime::{Shared, despite_outages, store_refusal};

/// More than any provider takes in one request. Older files are only named to the model.
const MAX_REQUEST_BYTES: u64 = 64 << 20;

/// How many bytes of files one user's model calls may hold at once. Further calls wait.
pub(crate) const MAX_LOADED_BYTES: usize = 2 * MAX_REQUEST_BYTES as usize;

/// A model call's share of [`MAX_LOADED_BYTES`].
pub(crate) type Room = Option<OwnedSemaphorePermit>;

impl Shared {
    /// Gives files their bytes, the newest first, once their user's other model calls leave room for them.
    pub(crate) async fn load_attachments(&self, user: &UserId, all: Vec<&mut AttachedFile>) -> Result<Room, Refusal> {
        let mut bytes = 0;
        let fits = |file: &&mut AttachedFile| {
            bytes += file.about.size;
            bytes <= MAX_REQUEST_BYTES
        };
        let files = Vec::from_iter(all.into_iter().rev().filter(|file| file.data.is_none()).take_while(fits));
        if files.is_empty() {
            return Ok(None);
        }
        let room =
            self.users.get(user).room_for_files.clone().acquire_many_owned(bytes.min(MAX_REQUEST_BYTES) as u32).await;
        for file in files {
            let read = || async { self.store.attachments().read(user, &file.about.id).await.map_err(store_refusal) };
            file.data = despite_outages(read).await?.map(|(_, data)| data.into());
        }
        Ok(room.ok())
    }
}

pub(crate) fn files_of(turns: &mut [Turn]) -> impl Iterator<Item = &mut AttachedFile> {
    turns.iter_mut().flat_map(|turn| match turn {
        Turn::User(message) => &mut message.files[..],
        Turn::Assistant(_) => &mut [],
    })
}
