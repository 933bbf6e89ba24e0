//! What the keeper gives up, for itself and all that it starts: capabilities, paths and system calls.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
};
use rustix::fs::OFlags;
use rustix::thread::CapabilitySet;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::doing;
use crate::backend::{ABI_SCOPES, Restrictions};
use crate::paths::open_without_links;

/// What root needs for ordinary work on files and processes, such as unpacking an archive.
const KEPT_BY_ROOT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// Where `/dev` is the host's own.
const HOST_DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/shm"];

/// The kernel's Landlock ABI, or 0 without Landlock.
pub fn landlock_abi() -> u8 {
    // SAFETY: With the version flag, the call reads no memory.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, 1u32) };
    version.clamp(0, u8::MAX.into()) as u8
}

pub fn apply(restrictions: &Restrictions) -> io::Result<()> {
    // This also stops root from regaining capabilities when it runs a program.
    rustix::thread::set_no_new_privs(true)?;
    // The first ABI refuses every move between folders, so it is used only when there is nothing else.
    match (restrictions.landlock_abi, &restrictions.readable) {
        (0, Some(_)) => return Err(io::Error::other("this kernel has no Landlock")),
        (0 | 1, None) => {}
        _ => restrict_paths(restrictions).map_err(io::Error::other).map_err(doing("apply Landlock"))?,
    }
    filter_calls(restrictions).map_err(io::Error::other).map_err(doing("apply seccomp"))?;

    let mut sets = rustix::thread::capabilities(None)?;
    sets.permitted &=
        if rustix::process::geteuid().is_root() { KEPT_BY_ROOT } else { CapabilitySet::empty() };
    (sets.effective, sets.inheritable) = (sets.permitted, CapabilitySet::empty());
    rustix::thread::set_capabilities(None, sets).map_err(doing("drop capabilities"))
}

fn restrict_paths(restrictions: &Restrictions) -> Result<(), landlock::RulesetError> {
    let abi = ABI::from(i32::from(restrictions.landlock_abi));
    let read = if restrictions.readable.is_some() { AccessFs::ReadFile.into() } else { BitFlags::empty() };
    let handled = AccessFs::from_write(abi) | read;
    let mut ruleset = Ruleset::default().handle_access(handled)?;
    if restrictions.landlock_abi >= ABI_SCOPES {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }

    // Sockets made inside the cell need no rule, so a writable folder does not open those of the host.
    let write = handled & !AccessFs::ResolveUnix;
    let devices: &[&str] = if restrictions.readable.is_some() { HOST_DEVICES } else { &["/dev"] };
    let devices: Vec<PathBuf> = devices.iter().map(Into::into).collect();
    let mut ruleset = ruleset.create()?;
    for (paths, access) in [
        (&restrictions.writable[..], write),
        (&devices, write),
        (restrictions.readable.as_deref().unwrap_or_default(), read),
        (&restrictions.sockets, handled & AccessFs::ResolveUnix),
    ] {
        for path in paths {
            let access = if Path::is_dir(path) { access } else { access & AccessFs::from_file(abi) };
            if let (Ok(fd), false) = (open_without_links(path, OFlags::PATH), access.is_empty()) {
                ruleset = ruleset.add_rule(PathBeneath::new(fd, access))?;
            }
        }
    }
    ruleset.restrict_self().map(drop)
}

/// Refuses what neither namespaces nor Landlock cover: the kernel's key store, sockets to a virtual
/// machine's host, typing into a terminal, and io_uring, whose operations no filter sees.
fn filter_calls(restrictions: &Restrictions) -> Result<(), Box<dyn Error + Send + Sync>> {
    let argument = |index, op, value: u64| SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value);
    let allowed_families = [
        (libc::AF_UNIX, !restrictions.refuse_unix_sockets),
        (libc::AF_INET, !restrictions.refuse_internet),
        (libc::AF_INET6, !restrictions.refuse_internet),
        (libc::AF_NETLINK, true),
    ];
    let allowed = allowed_families.iter().filter(|(_, allowed)| *allowed);
    let other_family = allowed.map(|(family, _)| argument(0, SeccompCmpOp::Ne, *family as u64));
    let typing = [libc::TIOCSTI, libc::TIOCLINUX]
        .map(|request| SeccompRule::new(vec![argument(1, SeccompCmpOp::Eq, request as _)?]));

    let mut refused = BTreeMap::from([
        (libc::SYS_socket, vec![SeccompRule::new(other_family.collect::<Result<_, _>>()?)?]),
        (libc::SYS_ioctl, typing.into_iter().collect::<Result<_, _>>()?),
        (libc::SYS_io_uring_setup, vec![]),
        (libc::SYS_keyctl, vec![]),
        (libc::SYS_add_key, vec![]),
        (libc::SYS_request_key, vec![]),
    ]);
    if restrictions.refuse_unix_sockets {
        // One of a pair of datagram sockets can still send to any address. A raw one is the same thing.
        let pair = |kind| SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(0xf), kind as u64)?]);
        refused.insert(libc::SYS_socketpair, vec![pair(libc::SOCK_DGRAM)?, pair(libc::SOCK_RAW)?]);
    }
    if cfg!(target_arch = "x86_64") {
        // The x32 ABI has the same calls under other numbers.
        const X32: i64 = 0x4000_0000;
        const X32_IOCTL: i64 = 514;
        let twins: Vec<_> = refused.keys().chain(&[X32_IOCTL]).map(|call| (call | X32, vec![])).collect();
        refused.extend(twins);
    }
    let denied = SeccompAction::Errno(libc::EPERM as u32);
    let filter =
        SeccompFilter::new(refused, SeccompAction::Allow, denied, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
