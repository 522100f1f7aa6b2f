//! The inputs of a link to files. Users store and script their names, so these never change.

use crate::data::catalogue::{Config, Input, InputKind, LinkForm};

const TEXT: InputKind = InputKind::Text { size: 255 };

pub const URI: Input = Input {
    id: 1,
    name: "linkConfig.uri",
    kind: TEXT,
    label: "HDFS URI",
    help: "Such as hdfs://namenode:8020, s3a://bucket or file:///. Only the scheme, host and port count. The default is fs.defaultFS",
};

pub const CONF_DIR: Input = Input {
    id: 38,
    name: "linkConfig.confDir",
    kind: TEXT,
    label: "Folder of Hadoop's files",
    help: "One that the administrator lists in ladle.hdfs.conf.dirs. The default is the server's own",
};
pub const OVERRIDES: Input = Input {
    id: 39,
    name: "linkConfig.configOverrides",
    kind: InputKind::Map,
    label: "Hadoop's settings",
    help: "Such as dfs.replication or dfs.blocksize",
};

pub static FORM: LinkForm = LinkForm {
    id: 1,
    name: "hdfs-connector",
    version: 1,
    configs: &[Config {
        id: 1,
        name: "linkConfig",
        label: "File system link",
        help: "An HDFS cluster, or the server's own disk",
        inputs: &[URI, CONF_DIR, OVERRIDES],
    }],
};
