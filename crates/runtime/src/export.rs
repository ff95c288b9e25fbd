//! Giving a user a whole conversation.

use throughline_core::{ConversationExport, ConversationId, ExportedFile, Refusal};
use throughline_store::Folder;

use crate::{Caller, Runtime, history::StoredLog, runtime::store_refusal};

impl Runtime {
    /// All that the caller can see of a conversation, on every branch. It is read from the store, and wakes nothing.
    pub async fn export(&self, caller: &Caller, id: &ConversationId) -> Result<ConversationExport, Refusal> {
        let (store, user) = (&*self.0.store, self.0.users.get(&caller.user));
        let _turn = user.exporting.lock().await;
        let (log, length) = (StoredLog { store, key: &caller.key(id) }, self.length(caller, id).await?);
        let mut export = ConversationExport::read(&log, id.clone(), length).await.map_err(store_refusal)?;
        for entry in self.files(caller, id).await?.files {
            let folder = Folder { user: caller.user.clone(), conversation: (!entry.shared).then(|| id.clone()) };
            let content = store.files().read_file(&folder, &entry.path).await.map_err(store_refusal)?;
            export.files.extend(content.map(|content| ExportedFile { entry, content }));
        }
        Ok(export)
    }
}
