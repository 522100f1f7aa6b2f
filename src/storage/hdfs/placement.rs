//! Keeps new blocks away from dead DataNodes, which the NameNode goes on offering for ten minutes.
//!
//! The HDFS client can neither abandon a block nor exclude a node. But a NameNode that is asked for a file's next block
//! twice takes the second call for a repetition, and gives the same block. So Ladle asks first.

use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use hdfs_native::{Client, HdfsError};
use tokio::net::TcpStream;
use tracing::{Span, warn};

use super::config::Config;
use super::messages::{AbandonBlockRequest, AddBlockReply, AddBlockRequest, DataNode, Nothing};
use super::name_nodes::NameNodes;
use crate::data::control::lock;
use crate::data::error::on_one_line;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Placement {
    /// The client's name, which the NameNode wants with each call about an open file.
    lease_holder: String,
    uses_host_names: bool,
    dead: Mutex<Vec<DataNode>>,
    /// The run's, so that a warning reaches its log.
    span: Span,
}

/// Whether anything accepts a connection at `HOST:PORT` in time.
pub async fn answers(address: &str, timeout: Duration) -> bool {
    matches!(tokio::time::timeout(timeout, TcpStream::connect(address)).await, Ok(Ok(_)))
}

/// The client has one name for each mount, and shows them only in its `Debug` text. That is why its version is pinned.
fn lease_holder(client: &Client, mount_point: &str) -> Option<String> {
    let text = format!("{client:?}");
    let (_, mount) = text.split_once(&format!("viewfs_path: {mount_point:?}"))?;
    let (_, name) = mount.split_once("client_name: \"")?;
    Some(name.split_once('"')?.0.to_owned())
}

impl Placement {
    pub fn new(client: &Client, mount_point: &str, config: &Config) -> Result<Self, HdfsError> {
        let unknown = || HdfsError::InternalError("the client does not show its name".to_owned());
        let uses_host_names = config.get("dfs.client.use.datanode.hostname");
        Ok(Self {
            lease_holder: lease_holder(client, mount_point).ok_or_else(unknown)?,
            uses_host_names: uses_host_names.is_some_and(|value| value.eq_ignore_ascii_case("true")),
            dead: Mutex::default(),
            span: Span::current(),
        })
    }

    /// Call it before the first byte of each block. `full_bytes` is the length of the block before, if there is one.
    pub async fn add_block(
        &self,
        name_nodes: &NameNodes,
        path: &str,
        full_bytes: Option<u64>,
    ) -> Result<(), HdfsError> {
        let mut previous = None;
        if let Some(length) = full_bytes {
            previous = name_nodes.blocks(path).await?.last.map(|last| last.block);
            if let Some(block) = &mut previous {
                block.length = length;
            }
        }
        loop {
            let excluded = lock(&self.dead).clone();
            let lease_holder = self.lease_holder.clone();
            let request = AddBlockRequest { path: path.to_owned(), lease_holder, previous: previous.clone(), excluded };
            let reply = name_nodes.call::<AddBlockReply>("addBlock", &request).await;
            // If too few nodes are left, the next try finds out whether some are back.
            let added = reply.inspect_err(|_| lock(&self.dead).clear())?.added;
            let are_alive = join_all(added.data_nodes.iter().map(|node| self.check(node))).await;
            if !are_alive.contains(&false) {
                return Ok(());
            }
            let request =
                AbandonBlockRequest { block: added.block, path: request.path, lease_holder: request.lease_holder };
            name_nodes.call::<Nothing>("abandonBlock", &request).await?;
        }
    }

    /// Whether the node is alive. One that is not is remembered.
    async fn check(&self, node: &DataNode) -> bool {
        let host = if self.uses_host_names { &node.id.host_name } else { &node.id.ip_address };
        let address = format!("{host}:{}", node.id.transfer_port);
        if answers(&address, CONNECT_TIMEOUT).await {
            return true;
        }
        let mut dead = lock(&self.dead);
        if !dead.contains(node) {
            dead.push(node.clone());
            let address = on_one_line(&address);
            self.span.in_scope(|| warn!("The DataNode {address} does not answer, so new blocks go to others."));
        }
        false
    }
}
