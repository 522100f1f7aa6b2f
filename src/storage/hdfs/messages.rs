//! The few fields of the NameNode's protocol that Ladle uses. The numbers are those of Hadoop's
//! `ClientNamenodeProtocol.proto` and `hdfs.proto`.

use prost::Message;

#[derive(Clone, Message)]
pub struct Nothing {}

#[derive(Clone, Message)]
pub struct Block {
    #[prost(string, required, tag = 1)]
    pool: String,
    #[prost(uint64, required, tag = 2)]
    id: u64,
    #[prost(uint64, required, tag = 3)]
    generation: u64,
    #[prost(uint64, required, tag = 4)]
    pub length: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct DataNodeId {
    #[prost(string, required, tag = 1)]
    pub ip_address: String,
    #[prost(string, required, tag = 2)]
    pub host_name: String,
    #[prost(string, required, tag = 3)]
    uuid: String,
    #[prost(uint32, required, tag = 4)]
    pub transfer_port: u32,
    #[prost(uint32, required, tag = 5)]
    info_port: u32,
    #[prost(uint32, required, tag = 6)]
    ipc_port: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct DataNode {
    #[prost(message, required, tag = 1)]
    pub id: DataNodeId,
    /// The NameNode cannot exclude a node without it.
    #[prost(string, optional, tag = 8)]
    rack: Option<String>,
}

#[derive(Clone, Message)]
pub struct LocatedBlock {
    #[prost(message, required, tag = 1)]
    pub block: Block,
    #[prost(message, repeated, tag = 3)]
    pub data_nodes: Vec<DataNode>,
}

#[derive(Clone, Message)]
pub struct Blocks {
    #[prost(message, optional, tag = 4)]
    pub last: Option<LocatedBlock>,
    #[prost(bool, required, tag = 5)]
    pub is_last_complete: bool,
}

#[derive(Clone, Message)]
pub struct BlocksRequest {
    #[prost(string, required, tag = 1)]
    pub path: String,
    #[prost(uint64, required, tag = 2)]
    pub offset: u64,
    #[prost(uint64, required, tag = 3)]
    pub length: u64,
}

#[derive(Clone, Message)]
pub struct BlocksReply {
    #[prost(message, optional, tag = 1)]
    pub blocks: Option<Blocks>,
}

#[derive(Clone, Message)]
struct ErasureSchema {
    #[prost(string, required, tag = 1)]
    code: String,
}

#[derive(Clone, Message)]
pub struct ErasurePolicy {
    #[prost(message, optional, tag = 2)]
    schema: Option<ErasureSchema>,
    #[prost(uint32, required, tag = 4)]
    id: u32,
}

impl ErasurePolicy {
    /// Such as `RS`. A NameNode names the policies that come with Hadoop by their numbers alone.
    pub fn code(&self) -> String {
        match (&self.schema, self.id) {
            (Some(schema), _) => schema.code.to_uppercase(),
            (None, 3) => "RS-LEGACY".to_owned(),
            (None, 4) => "XOR".to_owned(),
            (None, _) => "RS".to_owned(),
        }
    }
}

#[derive(Clone, Message)]
pub struct Status {
    #[prost(uint64, tag = 11)]
    pub block_bytes: u64,
    #[prost(message, optional, tag = 17)]
    pub erasure_policy: Option<ErasurePolicy>,
}

#[derive(Clone, Message)]
pub struct StatusRequest {
    #[prost(string, required, tag = 1)]
    pub path: String,
}

#[derive(Clone, Message)]
pub struct StatusReply {
    #[prost(message, optional, tag = 1)]
    pub status: Option<Status>,
}

#[derive(Clone, Message)]
pub struct AddBlockRequest {
    #[prost(string, required, tag = 1)]
    pub path: String,
    #[prost(string, required, tag = 2)]
    pub lease_holder: String,
    #[prost(message, optional, tag = 3)]
    pub previous: Option<Block>,
    #[prost(message, repeated, tag = 4)]
    pub excluded: Vec<DataNode>,
}

#[derive(Clone, Message)]
pub struct AddBlockReply {
    #[prost(message, required, tag = 1)]
    pub added: LocatedBlock,
}

#[derive(Clone, Message)]
pub struct AbandonBlockRequest {
    #[prost(message, required, tag = 1)]
    pub block: Block,
    #[prost(string, required, tag = 2)]
    pub path: String,
    #[prost(string, required, tag = 3)]
    pub lease_holder: String,
}

#[derive(Clone, Message)]
pub struct Permission {
    #[prost(uint32, required, tag = 1)]
    pub bits: u32,
}

#[derive(Clone, Message)]
pub struct MakeFolderRequest {
    #[prost(string, required, tag = 1)]
    pub path: String,
    #[prost(message, required, tag = 2)]
    pub permission: Permission,
    #[prost(bool, required, tag = 3)]
    pub makes_parents: bool,
}
