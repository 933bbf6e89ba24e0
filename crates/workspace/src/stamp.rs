//! Tells from its metadata alone that a file is unchanged.

use std::fs::File;
use std::time::{Duration, SystemTime};

use rustix::fs::{Dev, Stat};

/// A digest of the metadata that any write moves. No program can set the change time back.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Stamp(pub u128);

impl Stamp {
    pub fn of(file: &Stat) -> Self {
        let Stat { st_dev, st_ino, st_size, st_mtime, st_mtime_nsec, st_ctime, st_ctime_nsec, .. } = *file;
        // The types of these differ between platforms.
        let fields: [i128; _] = [
            st_dev.into(),
            st_ino.into(),
            st_size.into(),
            st_mtime.into(),
            st_mtime_nsec.into(),
            st_ctime.into(),
            st_ctime_nsec.into(),
        ];
        Self(xxhash_rust::xxh3::xxh3_128(fields.map(i128::to_le_bytes).as_flattened()))
    }

    /// The stamp, if every write from now on must change it. Call this before reading the content.
    ///
    /// File times move in ticks, so a second write within the tick of the first leaves no trace. A tick is
    /// at most 10 ms where times have a fraction, and up to 2 s where they do not.
    pub fn settled(file: &Stat) -> Option<Self> {
        let margin = Duration::from_millis(if file.st_ctime_nsec == 0 { 3000 } else { 50 });
        let changed = Duration::new(file.st_ctime.try_into().ok()?, file.st_ctime_nsec.try_into().ok()?);
        (SystemTime::UNIX_EPOCH.elapsed().ok()? > changed + margin).then(|| Self::of(file))
    }
}

/// What was learnt of the device of the latest file.
#[derive(Default)]
pub(crate) struct Device(Option<(Dev, bool)>);

impl Device {
    /// Whether the file's times come from this kernel. Network, FUSE and virtual file systems cache or invent them.
    pub fn has_local_times(&mut self, file: &File, stat: &Stat) -> bool {
        self.0.take_if(|(device, _)| *device != stat.st_dev);
        self.0.get_or_insert_with(|| (stat.st_dev, is_local(file))).1
    }
}

#[cfg(target_os = "linux")]
fn is_local(file: &File) -> bool {
    // ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS and bcachefs, by the magic numbers of statfs(2).
    const LOCAL: [u32; 8] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e];
    rustix::fs::fstatfs(file).is_ok_and(|system| LOCAL.contains(&(system.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn is_local(file: &File) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|system| system.f_fstypename.map(|c| c as u8).starts_with(b"apfs\0"))
}
