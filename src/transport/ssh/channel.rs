//! What a shell is spoken to through.

use std::sync::Arc;

use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};

use super::link_lost;
use crate::model::fault::Result;
use crate::transport::local::Process;

pub enum Channel {
    Ssh(OwnedChannel),
    Local(Box<Process>),
}

impl Channel {
    pub async fn send(&mut self, text: String) -> Result<()> {
        match self {
            Self::Ssh(channel) => channel.to.data_bytes(text).await.map_err(link_lost),
            Self::Local(process) => process.send(&text).await.map_err(link_lost),
        }
    }

    pub async fn wait(&mut self) -> Option<ChannelMsg> {
        match self {
            Self::Ssh(channel) => channel.from.wait().await,
            Self::Local(process) => Some(process.wait().await),
        }
    }
}

/// A channel that is closed when dropped. Left open, it would use up one of sshd's sessions for good.
pub struct OwnedChannel {
    pub from: ChannelReadHalf,
    pub to: Arc<ChannelWriteHalf<Msg>>,
}

impl Drop for OwnedChannel {
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let to = self.to.clone();
            runtime.spawn(async move { to.close().await });
        }
    }
}
