//! The bytes under a WebSocket. The library makes room for a frame as soon as it is announced, and keeps that room. So
//! a socket's largest message counts against its user's share, from before the library hears of it.

use std::{
    io::{self, Cursor},
    pin::Pin,
    task::{Context, Poll, ready},
};

use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use throughline_core::{Refusal, RefusalCode};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio_tungstenite::tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Data, OpCode},
};

use crate::share::Share;

/// A read fails with a [`Refusal`] if there is no room for the message.
pub(super) struct Wire {
    io: TokioIo<Upgraded>,
    pub(super) share: Share,
    max_message: usize,
    /// The next frame's header, so far.
    header: Vec<u8>,
    unread_payload: usize,
    /// The frames of the current message, so far.
    message: usize,
}

impl Wire {
    pub(super) fn new(io: Upgraded, share: Share, max_message: usize) -> Self {
        Self { io: TokioIo::new(io), share, max_message, header: Vec::new(), unread_payload: 0, message: 0 }
    }

    /// Ends our side, and discards what the client still sends.
    pub(super) async fn drain(&mut self) -> io::Result<u64> {
        self.io.shutdown().await?;
        tokio::io::copy(&mut self.io, &mut tokio::io::sink()).await
    }

    fn follow(&mut self, mut bytes: &[u8]) -> Result<(), Refusal> {
        loop {
            let payload = self.unread_payload.min(bytes.len());
            self.unread_payload -= payload;
            let Some((byte, rest)) = bytes[payload..].split_first() else { return Ok(()) };
            bytes = rest;
            self.header.push(*byte);
            // The library refuses a header that is not valid, and reads no further.
            if let Ok(Some((header, length))) = FrameHeader::parse(&mut Cursor::new(&self.header)) {
                self.header.clear();
                self.make_room(header.opcode, length.try_into().unwrap_or(usize::MAX))?;
            }
        }
    }

    fn make_room(&mut self, kind: OpCode, length: usize) -> Result<(), Refusal> {
        self.unread_payload = length;
        self.message = match kind {
            OpCode::Data(Data::Continue) => self.message.saturating_add(length),
            OpCode::Data(_) => length,
            OpCode::Control(_) => self.message,
        };
        match self.message.max(length) {
            needed if needed <= self.max_message => self.share.raise_to(needed),
            _ => {
                Err(RefusalCode::TooLarge
                    .because(format!("the message is over the limit of {} bytes", self.max_message)))
            }
        }
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let known = buffer.filled().len();
        ready!(Pin::new(&mut self.io).poll_read(context, buffer))?;
        Poll::Ready(self.follow(&buffer.filled()[known..]).map_err(io::Error::other))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}
