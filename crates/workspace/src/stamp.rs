//! Tells from its metadata alone that a file is unchanged.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

/// A digest of the metadata that any write moves. No program can set the change time back.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Stamp(pub u128);

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let [dev, ino, size] = [file.dev(), file.ino(), file.size()].map(u64::cast_signed);
        let fields = [dev, ino, size, file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
        Self(xxhash_rust::xxh3::xxh3_128(fields.map(i64::to_le_bytes).as_flattened()))
    }

    /// The stamp, if every write from now on must change it. Call this before reading the content.
    ///
    /// File times move in ticks, so a second write within the tick of the first leaves no trace. A tick is
    /// at most 10 ms where times have a fraction, and up to 2 s where they do not.
    pub fn settled(file: &Metadata) -> Option<Self> {
        let margin = Duration::from_millis(if file.ctime_nsec() == 0 { 3000 } else { 50 });
        let changed = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
        (SystemTime::UNIX_EPOCH.elapsed().ok()? > changed + margin).then(|| Self::of(file))
    }
}

/// Whether the file's times come from this kernel. Network, FUSE and virtual file systems cache or invent them.
#[cfg(target_os = "linux")]
pub(crate) fn has_local_times(file: &File) -> bool {
    // ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS and bcachefs, by the magic numbers of statfs(2).
    const LOCAL: [u32; 8] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e];
    rustix::fs::fstatfs(file).is_ok_and(|system| LOCAL.contains(&(system.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn has_local_times(file: &File) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|system| system.f_fstypename.map(|c| c as u8).starts_with(b"apfs\0"))
}
