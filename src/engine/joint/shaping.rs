//! What a job does to the rows of a table beyond what its spec says, here or in a task on YARN.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::types;
use crate::connectors::{Environment, Sink};
use crate::data::error::Result;
use crate::data::mask::{Mask, MaskRule};
use crate::data::schema::Column;
use crate::data::secret::{SecretRef, Secrets};
use crate::engine::TransferSpec;
use crate::engine::mapping::Mapping;
use crate::formats::values::Masks;

#[derive(Clone, Serialize, Deserialize)]
pub struct Shaping {
    pub masks: Vec<(String, Mask)>,
    pub mask_key: Option<SecretRef>,
    /// With the types that the target gets.
    pub arriving: Vec<Column>,
    /// The columns by which later runs find a row in a folder.
    pub key: Vec<String>,
    /// For a table of Hive's, the keys of its partitions.
    pub hives_partitions: Option<Vec<String>>,
}

impl Shaping {
    pub fn masks(&self, secrets: &Secrets) -> Result<Masks> {
        let rule = |(column, mask): &(String, Mask)| MaskRule {
            column: column.clone(),
            mask: *mask,
            is_matched: Arc::default(),
        };
        let key = self.mask_key.as_ref().map(|key| secrets.reveal(key)).transpose()?;
        Ok(Masks::new(self.masks.iter().map(rule).collect(), key))
    }

    pub fn mapping(
        &self,
        read: &[Column],
        sink: &dyn Sink,
        spec: &TransferSpec,
        environment: &Environment,
    ) -> Result<Mapping> {
        let retyped = types::as_target(read, &self.arriving);
        let mut mapping = Mapping::new(read.to_vec(), sink.target().or(retyped.as_ref()), spec, environment)?;
        if let Some(keys) = &self.hives_partitions {
            mapping = mapping.within_hives_limits(keys, &environment.codec_context);
        }
        // A first run merges nothing, and would leave a row without a key, which no later one can get past.
        mapping.with_key(&self.key)
    }
}
