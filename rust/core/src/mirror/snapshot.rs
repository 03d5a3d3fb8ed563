//! A mirror's rows and what was slow to derive from them, as encrypted bytes.
//!
//! Only the build that made a snapshot can read it, so its `label` must name the build. Edges and
//! stored vectors are left out.

use aes_gcm::aead::inout::InOutBuf;
use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};

use super::Mirror;

/// Random bytes.
pub type Key = [u8; 32];
/// Random bytes, new for each snapshot.
pub type Nonce = [u8; 12];
type Tag = [u8; 16];

impl Mirror {
    /// How many slow parts it has derived: recall's indexes, and the statements.
    pub fn slow_parts(&self) -> usize {
        self.recall_indexes.len() + usize::from(!self.standing.is_unread())
    }

    /// `note` is the caller's, and `restored` gives it back.
    pub fn snapshot(&self, note: &[u8], key: &Key, nonce: &Nonce, label: &[u8]) -> Vec<u8> {
        let parts = (note, &self.records, &self.columns, &self.recall_indexes, &self.standing);
        let mut bytes = postcard::to_extend(&parts, Vec::with_capacity(self.bytes()))
            .expect("every list knows its length");
        let tag = Aes256Gcm::new(key.into())
            .encrypt_inout_detached(nonce.into(), label, InOutBuf::from(&mut bytes[..]))
            .expect("no mirror is near the cipher's limit");
        bytes.extend(tag.iter().chain(nonce));
        bytes
    }

    /// None unless the bytes are whole, and were made with this key and label.
    pub fn restored(mut bytes: Vec<u8>, key: &Key, label: &[u8]) -> Option<(Self, Vec<u8>)> {
        let (rest, nonce): (_, &mut Nonce) = bytes.split_last_chunk_mut()?;
        let (body, tag): (_, &mut Tag) = rest.split_last_chunk_mut()?;
        Aes256Gcm::new(key.into())
            .decrypt_inout_detached((&*nonce).into(), label, (&mut *body).into(), (&*tag).into())
            .ok()?;
        let (note, records, columns, recall_indexes, standing) = postcard::from_bytes(body).ok()?;
        let mut mirror = Self { records, columns, recall_indexes, standing, ..Self::default() };
        mirror.recall_indexes.iter_mut().for_each(|(_, index)| index.shrink_to_fit());
        mirror.standing.shrink_to_fit();
        Some((mirror, note))
    }
}
