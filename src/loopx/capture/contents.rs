//! What the files of a capture say about it, from as few of their bytes as will do.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    FileRef, Listing, Mode, Packet, Problem, ProblemKind, Record, Role, parse_object, read_digest, read_object,
};
use crate::digest::FileDigest;
use crate::fs::{self, Links};
use crate::home::Home;
use crate::json::{Document, Layout, Node};
use crate::loopx::delta::{self, Envelope};
use crate::text::{Name, as_name};

/// A printed packet has its receipt, and so its ids, within this many bytes.
const HEAD: u64 = 2048;

/// A file whose time is further than this from the time written in it was copied or edited.
const CLOCK_SLACK_SECONDS: i64 = 60;

/// A scan parses no larger file. It still opens, and `verify` still reads it.
pub const SCAN_LIMIT: u64 = 64 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Contents {
    pub packet: Packet,
    /// When the decision was made.
    pub at: Option<Timestamp>,
    /// The time of its first file, which tells apart decisions of the same second.
    pub written_ns: i64,
    /// The mode that the files imply. `None` if they hold no native response.
    pub mode: Option<Mode>,
    pub payload: Payload,
    /// The response itself, and the sidecar that keeps it. Only later builds write one.
    pub navigation: Option<(Arc<Path>, Arc<Record>)>,
    /// Files that the other sidecars name, each with its sidecar.
    pub pinned: Vec<(Arc<Path>, FileRef)>,
    /// The file of the full view and its size, kept here so that they outlive the directory.
    pub view: Option<(Role, u64)>,
    pub measured: Measured,
    /// The top-level fields of a decision that was printed inline, by which a cut one's losses are named.
    pub fields: Vec<Name>,
}

/// Digests of files as we first read them, where LoopX may record none for long.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Measured {
    pub delivery: Option<FileDigest>,
    /// These two are taken only for early builds, whose deltas name their base by its decision.
    pub decision: Option<FileDigest>,
    pub view: Option<FileDigest>,
}

/// What `delivery.json` holds. Its presence does not mean "delta".
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Payload {
    #[default]
    Absent,
    /// The whole packet, because no journal took part or the encoder failed.
    Bare,
    Envelope {
        own: Arc<Record>,
        /// What a delta says of the response before it.
        base: Option<Arc<Record>>,
    },
    Damaged,
}

impl Contents {
    pub fn read(listing: &Listing, home: &Home) -> (Self, Vec<Problem>) {
        let mut reader = Reader { listing, home, problems: listing.problems.clone() };
        let view = listing.view().and_then(|role| Some((role, listing.stamp(role)?.size)));
        let mut contents = Self { view, ..Self::default() };
        let mut head = Packet::default();
        contents.payload = reader.payload(&mut head, &mut contents.measured);
        if listing.view() == Some(Role::Projection) && listing.sidecars.is_empty() {
            let digest = |path: &Path| read_digest(path, SCAN_LIMIT);
            contents.measured.decision = reader.attempt(Role::Decision, digest);
            contents.measured.view = reader.attempt(Role::Projection, digest);
        }
        for role in [Role::Required, Role::Projection] {
            head = reader.attempt(role, read_head).unwrap_or(head);
        }
        let first = Role::ALL.into_iter().find_map(|role| listing.stamp(role));
        contents.written_ns = first.map_or(0, |stamp| stamp.modified_ns);
        contents.identify(
            &mut reader,
            head,
            first.and_then(|it| Timestamp::from_nanosecond(it.modified_ns.into()).ok()),
        );
        listing.sidecars.iter().for_each(|name| contents.add_sidecar(&mut reader, &listing.directory.join(name)));
        contents.mode = contents.implied_mode(listing);
        (contents, reader.problems)
    }

    /// Reads the whole decision only if the head of the printed packet leaves a doubt.
    fn identify(&mut self, reader: &mut Reader<'_>, head: Packet, written: Option<Timestamp>) {
        let is_near =
            |at: Timestamp| written.is_some_and(|it| (it.as_second() - at.as_second()).abs() <= CLOCK_SLACK_SECONDS);
        if head.is_identified() && head.recorded_at.is_some_and(is_near) {
            reader.attempt(Role::Decision, read_head);
            (self.packet, self.at) = (head, written);
            return;
        }
        for role in [Role::Decision, Role::Projection, Role::Required] {
            let Some(document) = reader.attempt(role, |path| read_object(path, SCAN_LIMIT)) else { continue };
            let Some(packet) = reader.attempt(role, |_| require_packet(Packet::of(document.root()))) else { continue };
            self.packet = packet;
            if self.view.is_none() && self.payload == Payload::Absent {
                self.fields = document.root().members().filter_map(|(key, _)| as_name(&key.decode())).collect();
            }
            break;
        }
        self.packet.fill(&head);
        self.packet.is_refusal |= reader.listing.has(Role::Failure);
        // A refusal may replay the receipt of an earlier call.
        let recorded_at = if self.packet.is_refusal { None } else { self.packet.recorded_at };
        self.at = self.packet.observed_at.or(recorded_at).filter(|at| !is_near(*at)).or(written);
    }

    fn add_sidecar(&mut self, reader: &mut Reader<'_>, path: &Path) {
        let Some(document) = reader.attempt_path(path, |path| read_object(path, SCAN_LIMIT)) else { return };
        let root = document.root();
        let home = reader.home_given(root);
        match root.get("navigation").and_then(|response| Record::of_response(response, &home)) {
            Some(record) => self.navigation = Some((path.into(), record.into())),
            None => self.pinned.extend(FileRef::of(root, &home).map(|file| (path.into(), file))),
        }
    }

    fn implied_mode(&self, listing: &Listing) -> Option<Mode> {
        match (&self.navigation, &self.payload) {
            (Some((_, response)), _) => response.mode,
            (_, Payload::Envelope { own, .. }) => own.mode,
            // Beside a view, a bare packet takes a failed encoder; a delta is far likelier.
            (_, Payload::Damaged) if listing.view().is_some() => Some(Mode::Delta),
            (_, Payload::Bare | Payload::Damaged) => Some(Mode::Full),
            (_, Payload::Absent) => listing.view().map(|_| Mode::Full),
        }
    }
}

struct Reader<'a> {
    listing: &'a Listing,
    home: &'a Home,
    problems: Vec<Problem>,
}

impl Reader<'_> {
    fn attempt<T>(&mut self, role: Role, read: impl FnOnce(&Path) -> Result<T, ProblemKind>) -> Option<T> {
        self.listing.stamp(role)?;
        self.attempt_path(&self.listing.path(role), read)
    }

    /// Reads a file unless it is known to be damaged, and notes the damage if it is.
    fn attempt_path<T>(&mut self, path: &Path, read: impl FnOnce(&Path) -> Result<T, ProblemKind>) -> Option<T> {
        if self.problems.iter().any(|problem| *problem.path == *path) {
            return None;
        }
        read(path).map_err(|damage| self.problems.push(damage.at(path))).ok()
    }

    fn payload(&mut self, head: &mut Packet, measured: &mut Measured) -> Payload {
        if !self.listing.has(Role::Delivery) {
            return Payload::Absent;
        }
        let read = self.attempt(Role::Delivery, |path| {
            let bytes = fs::read(path, Links::Refuse, SCAN_LIMIT)?;
            Ok((FileDigest::of(&*bytes), parse_object(bytes)?))
        });
        let Some((digest, document)) = read else { return Payload::Damaged };
        let root = document.root();
        let envelope = Envelope::read(root);
        let outcome = match envelope.schema_version.and_then(|version| as_name(&version.string()?)) {
            Some(version) if version.contains("context_delivery") => {
                measured.delivery = Some(digest);
                Ok(self.envelope(&envelope, &version))
            }
            _ => require_packet(Packet::of(root)).map(|packet| *head = packet).map(|()| Payload::Bare),
        };
        self.attempt(Role::Delivery, |_| outcome).unwrap_or(Payload::Damaged)
    }

    fn envelope(&self, envelope: &Envelope<'_>, version: &str) -> Payload {
        let home = envelope.recovery.map_or_else(|| self.home.clone(), |recovery| self.home_given(recovery));
        let is_delta = envelope.mode() != Some(delta::Mode::Full);
        let view = envelope.recovery.and_then(|recovery| FileRef::of(recovery, &home));
        let mut own = Record {
            mode: Some(if is_delta { Mode::Delta } else { Mode::Full }),
            basis: is_delta.then(|| envelope.basis()),
            ancestry: envelope.ancestry().map(u64::from),
            sent: Some(FileRef::found(&self.listing.path(Role::Delivery), None)),
            baseline: envelope.baseline_reference.and_then(|baseline| FileRef::of(baseline, &home)),
            ..Record::of_view(view, envelope.target)
        };
        if !envelope.is_supported() {
            own = Record::unsupported_version(version, Some(own));
        } else if is_delta && (envelope.target.is_none() || envelope.base.is_none()) {
            own.unsupported = Some("a delta without `target` or `base`".into());
        }
        let base = envelope.base.map(|base| Record::of_view(own.baseline.clone(), Some(base)).into());
        Payload::Envelope { own: own.into(), base }
    }

    /// A reference to one of the capture's own files tells where it and its siblings used to be.
    fn home_given(&self, own_reference: Node<'_>) -> Home {
        let here = &*self.listing.directory;
        let recorded = own_reference.get("path").and_then(Node::string);
        let there = recorded.as_deref().and_then(|path| Path::new(path).parent());
        match there.filter(|there| self.home.rebase(there).as_deref() != Some(here)) {
            Some(there) => match there.parent().zip(here.parent()) {
                Some((from, to)) => self.home.clone().with_move(from, to).with_move(there, here),
                None => self.home.clone(),
            },
            None => self.home.clone(),
        }
    }
}

fn require_packet(packet: Packet) -> Result<Packet, ProblemKind> {
    if packet.goal_id.is_some() || packet.is_refusal { Ok(packet) } else { Err(ProblemKind::Foreign("a LoopX packet")) }
}

/// Reads the two ends of a packet, and the rest only if they are not as LoopX writes them.
fn read_head(path: &Path) -> Result<Packet, ProblemKind> {
    let (mut file, metadata) = fs::open(path, Links::Refuse)?;
    let (mut head, mut tail) = (Vec::with_capacity(HEAD as usize), [0; 2]);
    let ends = (&file).take(HEAD).read_to_end(&mut head).and_then(|_| file.seek(SeekFrom::End(-2)));
    if ends.and_then(|_| file.read_exact(&mut tail)).is_ok() && head.starts_with(b"{\"") && tail == *b"}\n" {
        let packet = require_packet(Packet::of(Document::salvage(head, Layout::Single).root()));
        if packet.is_ok() || metadata.len() > SCAN_LIMIT {
            return packet;
        }
    }
    require_packet(Packet::of(read_object(path, SCAN_LIMIT)?.root()))
}
