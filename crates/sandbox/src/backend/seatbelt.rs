//! A policy as a Seatbelt profile, for macOS. As in a policy, the last rule that matches decides.

use std::collections::BTreeSet;
use std::path::Path;

use crate::Policy;
use crate::policy::{Access, Rule};

/// What any program needs. Services that start programs or hold keys are left out.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)
(allow mach-lookup
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.FSEvents")
  (global-name "com.apple.logd")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership"))
(allow file-read*)
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
  (literal "/dev/dtracehelper") (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
(allow system-socket)
"#;

const LOOPBACK: &str = r#"(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

const NETWORK: &str = r#"(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.trustd.agent"))
"#;

pub fn profile(policy: &Policy) -> String {
    let mut lines = Vec::new();
    let mut pins = BTreeSet::new();
    let is_writable = |path: &&Path| policy.access(path) == Some(Access::Write);
    for Rule { path, access } in &policy.rules {
        let verdict = match access {
            Access::Write => "allow file-read* file-write*",
            Access::Read => "allow file-read*",
            Access::Protected(_) => "deny file-write*",
            Access::Hidden => "deny file-read* file-write*",
        };
        lines.push(format!("({verdict} (subpath {}))", quoted(path)));
        // Resolving a path looks at each folder above it, hidden ones too.
        if matches!(access, Access::Write | Access::Read) {
            let hidden = path.ancestors().filter(|path| policy.access(path) == Some(Access::Hidden));
            lines.extend(hidden.map(|path| format!("(allow file-read-metadata (literal {}))", quoted(path))));
        }
        pins.extend(path.ancestors().filter(is_writable));
    }
    pins.extend(policy.links.iter().flat_map(|link| link.ancestors().filter(is_writable)));
    lines.extend(pins.iter().map(|pin| format!("(deny file-write-unlink (literal {}))", quoted(pin))));
    for glob in &policy.globs.patterns {
        lines.push(format!(
            "(deny file-read* file-write* (regex {}))",
            quoted(Path::new(&regex(glob.glob())))
        ));
    }
    for socket in policy.temp().map(Path::to_owned).iter().chain(&policy.granted_sockets()) {
        lines.push(format!(
            "(allow network-bind network-inbound network-outbound (subpath {}))",
            quoted(socket)
        ));
    }
    let own_ports = policy.spec().own_ports.iter();
    lines.extend(own_ports.map(|port| format!("(deny network-outbound (remote ip \"localhost:{port}\"))")));
    let network = if policy.spec().grant.network { NETWORK } else { LOOPBACK };
    format!("{BASE}{network}{}\n", lines.join("\n"))
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
}

/// A POSIX pattern for the glob's matches and all below them. globset's own uses syntax that Seatbelt lacks.
fn regex(glob: &str) -> String {
    let (mut regex, mut rest, mut alternatives) = (String::from("^"), glob, 0);
    while let Some(first) = rest.chars().next() {
        let (length, translation) = match first {
            '*' if rest.starts_with("**/") => (3, "(.*/)?".into()),
            '*' => (1, "[^/]*".into()),
            '?' => (1, "[^/]".into()),
            '[' => {
                let length =
                    rest.char_indices().skip(2).find(|(_, char)| *char == ']').map_or(1, |(at, _)| at + 1);
                (length, rest[..length].replacen("[!", "[^", 1))
            }
            '{' => (1, "(".into()),
            '}' => (1, ")".into()),
            ',' if alternatives > 0 => (1, "|".into()),
            '.' | '+' | '(' | ')' | '|' | '^' | '$' => (1, format!("\\{first}")),
            _ => (first.len_utf8(), first.to_string()),
        };
        alternatives += i32::from(first == '{') - i32::from(first == '}');
        regex.push_str(&translation);
        rest = &rest[length..];
    }
    regex + "(/|$)"
}
