//! SHA-256 digests, in the two spellings that LoopX uses.

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::Digest as _;

/// A SHA-256 digest. `PREFIXED` says whether it is spelled with `sha256:` in front.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sha256<const PREFIXED: bool>(pub [u8; 32]);

/// The digest of raw bytes, spelled as bare hex.
pub type FileDigest = Sha256<false>;

/// The digest of a value's canonical JSON, spelled `sha256:…`: context digests and revisions.
pub type ValueDigest = Sha256<true>;

/// How a digest that was found stands to the one on record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DigestStatus {
    Matches,
    Differs,
    NotRecorded,
}

impl DigestStatus {
    pub fn of<D: PartialEq>(found: D, recorded: Option<D>) -> Self {
        match recorded {
            Some(recorded) if recorded == found => Self::Matches,
            Some(_) => Self::Differs,
            None => Self::NotRecorded,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected {0}64 lowercase hex digits")]
pub struct NotADigest(&'static str);

impl<const PREFIXED: bool> Sha256<PREFIXED> {
    const PREFIX: &str = if PREFIXED { "sha256:" } else { "" };

    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(sha2::Sha256::digest(bytes).into())
    }

    /// Hashes a stream without holding it.
    pub fn of_stream(mut stream: impl Read) -> io::Result<Self> {
        let mut hasher = sha2::Sha256::new();
        let mut block = [0; 64 << 10];
        loop {
            match stream.read(&mut block)? {
                0 => return Ok(Self(hasher.finalize().into())),
                length => hasher.update(&block[..length]),
            }
        }
    }

    pub fn hex(&self) -> String {
        hex::encode(self.0)
    }

    /// The first eight digits, enough to tell digests apart by eye.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..4])
    }
}

impl<const PREFIXED: bool> fmt::Display for Sha256<PREFIXED> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = [0; 64];
        hex::encode_to_slice(self.0, &mut digits).map_err(|_| fmt::Error)?;
        f.write_str(Self::PREFIX)?;
        f.write_str(str::from_utf8(&digits).map_err(|_| fmt::Error)?)
    }
}

impl<const PREFIXED: bool> fmt::Debug for Sha256<PREFIXED> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<const PREFIXED: bool> FromStr for Sha256<PREFIXED> {
    type Err = NotADigest;

    fn from_str(text: &str) -> Result<Self, NotADigest> {
        let mut bytes = [0; 32];
        text.strip_prefix(Self::PREFIX)
            .filter(|digits| !digits.bytes().any(|digit| digit.is_ascii_uppercase()))
            .and_then(|digits| hex::decode_to_slice(digits, &mut bytes).ok())
            .map(|()| Self(bytes))
            .ok_or(NotADigest(if PREFIXED { "sha256: and " } else { "" }))
    }
}

impl<const PREFIXED: bool> Serialize for Sha256<PREFIXED> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { self.0.serialize(serializer) }
    }
}

impl<'de, const PREFIXED: bool> Deserialize<'de> for Sha256<PREFIXED> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return Deserialize::deserialize(deserializer).map(Self);
        }
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    #[test]
    fn each_kind_takes_only_its_own_spelling() {
        assert_eq!(FileDigest::of("abc").to_string(), ABC);
        assert_eq!(FileDigest::of_stream(&b"abc"[..]).unwrap(), ABC.parse().unwrap());
        assert_eq!(ValueDigest::of("abc"), format!("sha256:{ABC}").parse().unwrap());
        assert!(ABC.parse::<ValueDigest>().is_err());
        assert!(ABC.to_uppercase().parse::<FileDigest>().is_err());
    }
}
