//! The shop's own sign-in.

use std::{collections::HashMap, sync::Arc};

use axum::http::header::COOKIE;
use cookie::Cookie;
use parking_lot::Mutex;
use throughline::{Authenticate, Caller, Credentials, Identity, Refusal, RefusalCode, async_trait};

/// Stands for the shop's session store.
#[derive(Clone, Default)]
pub struct Sessions(Arc<Mutex<HashMap<String, Caller>>>);

impl Sessions {
    /// Starts a session, and gives its cookie.
    pub fn sign_in(&self, customer: &str) -> String {
        let id = uuid::Uuid::new_v4().to_string();
        self.0.lock().insert(id.clone(), Caller::new(customer));
        format!("session={id}")
    }
}

#[async_trait]
impl Authenticate for Sessions {
    async fn authenticate(&self, credentials: Credentials<'_>) -> Result<Identity, Refusal> {
        let line = credentials.headers.get(COOKIE).and_then(|line| line.to_str().ok()).unwrap_or_default();
        let session = Cookie::split_parse(line).flatten().find(|cookie| cookie.name() == "session");
        let caller = session.and_then(|session| self.0.lock().get(session.value()).cloned());
        Ok(Identity { caller: caller.ok_or(RefusalCode::Unauthorized.because("sign in first"))?, expires_at: None })
    }
}
