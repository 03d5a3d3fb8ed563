//! A mirror's rows and what was slow to derive from them, as encrypted bytes.
//!
//! Only the build that made a snapshot can read it, so its `label` must name the build. Edges and
//! stored vectors are left out.

use std::panic::resume_unwind;
use std::thread;

use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};
use serde::Serialize;
use serde::de::DeserializeOwned;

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
        let cipher = Cipher { key, nonce: *nonce, label };
        let mut bytes = Vec::with_capacity(self.bytes());
        bytes = cipher.append(bytes, ROWS, &(note, &self.records));
        let middle = bytes.len() as u64;
        bytes =
            cipher.append(bytes, DERIVED, &(&self.columns, &self.recall_indexes, &self.standing));
        bytes.extend(middle.to_le_bytes().iter().chain(nonce));
        bytes
    }

    /// None unless the bytes are whole, and were made with this key and label.
    pub fn restored(mut bytes: Vec<u8>, key: &Key, label: &[u8]) -> Option<(Self, Vec<u8>)> {
        let (rest, &mut nonce) = bytes.split_last_chunk_mut()?;
        let (halves, &mut middle) = rest.split_last_chunk_mut()?;
        let (rows, derived) = halves.split_at_mut_checked(u64::from_le_bytes(middle) as usize)?;
        let cipher = Cipher { key, nonce, label };
        let (rows, derived) = thread::scope(|scope| {
            let rows = scope.spawn(|| cipher.open(rows, ROWS));
            let derived = cipher.open(derived, DERIVED);
            (rows.join().unwrap_or_else(|panic| resume_unwind(panic)), derived)
        });
        let ((note, records), (columns, recall_indexes, standing)) = (rows?, derived?);
        let mut mirror = Self { records, columns, recall_indexes, standing, ..Self::default() };
        mirror.recall_indexes.iter_mut().for_each(|(_, index)| index.shrink_to_fit());
        mirror.standing.shrink_to_fit();
        Some((mirror, note))
    }
}

/// A snapshot has two halves, so that two threads can read it.
const ROWS: u8 = 0;
const DERIVED: u8 = 1;

struct Cipher<'a> {
    key: &'a Key,
    nonce: Nonce,
    label: &'a [u8],
}

impl Cipher<'_> {
    fn nonce_of(&self, half: u8) -> Nonce {
        self.nonce.map(|byte| byte ^ half)
    }

    fn append(&self, bytes: Vec<u8>, half: u8, value: &impl Serialize) -> Vec<u8> {
        let start = bytes.len();
        let mut bytes = postcard::to_extend(value, bytes).expect("every list knows its length");
        let (nonce, body) = (self.nonce_of(half).into(), (&mut bytes[start..]).into());
        let tag = Aes256Gcm::new(self.key.into()).encrypt_inout_detached(&nonce, self.label, body);
        bytes.extend(tag.expect("no mirror is near the cipher's limit"));
        bytes
    }

    fn open<T: DeserializeOwned>(&self, bytes: &mut [u8], half: u8) -> Option<T> {
        let (body, &mut tag): (_, &mut Tag) = bytes.split_last_chunk_mut()?;
        let (nonce, cipher) = (self.nonce_of(half).into(), Aes256Gcm::new(self.key.into()));
        cipher.decrypt_inout_detached(&nonce, self.label, body.into(), &tag.into()).ok()?;
        postcard::from_bytes(body).ok()
    }
}
