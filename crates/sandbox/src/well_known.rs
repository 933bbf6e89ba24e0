//! Where common programs keep credentials, download caches and start-up code.

use std::env;
use std::path::{Path, PathBuf};

use crate::stamp::{Stamps, read_text};

/// A first component in capitals is one of [`ROOTS`]; any other relative path is under the user's home.
const SECRETS: &[&str] = &[
    ".ssh",
    ".gnupg",
    "GNUPGHOME",
    ".password-store",
    "XDG_DATA_HOME/keyrings",
    "Library/Keychains",
    ".aws",
    ".azure",
    ".kube",
    ".oci",
    ".vault-token",
    ".terraform.d/credentials.tfrc.json",
    "XDG_CONFIG_HOME/gcloud",
    "XDG_CONFIG_HOME/doctl",
    "XDG_CONFIG_HOME/rclone",
    ".docker/config.json",
    "XDG_CONFIG_HOME/containers/auth.json",
    ".pypirc",
    ".gem/credentials",
    ".m2/settings-security.xml",
    "CARGO_HOME/credentials",
    "CARGO_HOME/credentials.toml",
    "XDG_CACHE_HOME/huggingface/token",
    ".netrc",
    ".pgpass",
    ".git-credentials",
    "XDG_CONFIG_HOME/git/credentials",
    "XDG_CONFIG_HOME/gh",
    "XDG_CONFIG_HOME/glab-cli",
    ".dsh/.credentials.yaml",
    ".dsh-rs",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".pi/agent/auth.json",
    "/run/secrets",
];

/// Settings that builds need, such as a registry's address. They are secret only if they hold a credential.
const MIXED: &[&str] = &[
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".bunfig.toml",
    ".bundle/config",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".nuget/NuGet/NuGet.Config",
    ".pip/pip.conf",
    "XDG_CONFIG_HOME/pip/pip.conf",
    "XDG_CONFIG_HOME/uv/uv.toml",
];

/// Each with the program that fills it. None holds installed programs or configuration.
const CACHES: &[(&str, &str)] = &[
    ("cargo", "CARGO_HOME/registry"),
    ("cargo", "CARGO_HOME/git"),
    ("npm", ".npm/_cacache"),
    ("npm", ".npm/_logs"),
    ("pnpm", "XDG_DATA_HOME/pnpm/store"),
    ("pnpm", "XDG_CACHE_HOME/pnpm/metadata"),
    ("yarn", "XDG_CACHE_HOME/yarn"),
    ("yarn", ".yarn/berry/cache"),
    ("bun", ".bun/install/cache"),
    ("deno", "XDG_CACHE_HOME/deno"),
    ("pip", "XDG_CACHE_HOME/pip"),
    ("uv", "XDG_CACHE_HOME/uv"),
    ("poetry", "XDG_CACHE_HOME/pypoetry/cache"),
    ("poetry", "XDG_CACHE_HOME/pypoetry/artifacts"),
    ("go", "XDG_CACHE_HOME/go-build"),
    ("go", "GOPATH/pkg"),
    ("mvn", ".m2/repository"),
    ("gradle", ".gradle/caches"),
    ("composer", "XDG_CACHE_HOME/composer"),
    ("dotnet", ".nuget/packages"),
];

/// These matter only when a writable folder contains them, as when the workspace is the home folder.
const START_UP: &[&str] =
    &[".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile", "XDG_CONFIG_HOME/fish"];

const GIT_CONFIGS: &[&str] = &["XDG_CONFIG_HOME/git/config", ".gitconfig"];

/// Variables that move a folder, and where it is without them.
const ROOTS: &[(&str, &str)] = &[
    ("CARGO_HOME", ".cargo"),
    ("GNUPGHOME", ".gnupg"),
    ("GOPATH", "go"),
    ("XDG_CACHE_HOME", if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" }),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
];

pub fn secrets(home: &Path, stamps: &mut Stamps) -> Vec<PathBuf> {
    let mixed = MIXED.iter().map(|entry| locate(entry, home)).filter(|file| {
        stamps.content(file);
        read_text(file).is_some_and(|text| holds_credential(&text))
    });
    SECRETS.iter().map(|entry| locate(entry, home)).chain(mixed).collect()
}

/// Keys that a hidden folder holds only a link to, as dotfile managers leave them.
pub fn linked_keys(home: &Path, harness: Option<&Path>, stamps: &mut Stamps) -> Vec<PathBuf> {
    let ssh = home.join(".ssh");
    stamps.content(&ssh);
    let is_private_key = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        !(name.ends_with(".pub")
            || ["config", "known_hosts", "authorized_keys"].iter().any(|it| name.starts_with(it)))
    };
    let in_ssh =
        ssh.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_private_key);
    let ours =
        harness.into_iter().flat_map(|folder| [".credentials.yaml", ".env"].map(|name| folder.join(name)));
    in_ssh.chain(ours.inspect(|path| stamps.identity(path))).filter(|path| path.is_symlink()).collect()
}

fn holds_credential(settings: &str) -> bool {
    let settings = settings.to_ascii_lowercase().replace("author", "").replace("always-auth", "");
    let has_user = |url: &str| url.split(['/', '\n']).next().is_some_and(|authority| authority.contains('@'));
    ["auth", "pass", "token", "secret", "apikey", "api_key", "__com:"]
        .iter()
        .any(|word| settings.contains(word))
        || settings.split("://").skip(1).any(has_user)
}

/// Caches that exist, or whose program is installed.
pub fn caches(home: &Path) -> Vec<PathBuf> {
    let located = CACHES.iter().map(|(program, entry)| (program, locate(entry, home)));
    located
        .filter(|(program, path)| path.exists() || which(program).is_some())
        .map(|(_, path)| path)
        .collect()
}

pub fn start_up_files(home: &Path) -> impl Iterator<Item = PathBuf> {
    START_UP.iter().map(|entry| locate(entry, home))
}

pub fn git_configs(home: &Path) -> impl Iterator<Item = PathBuf> {
    GIT_CONFIGS.iter().map(|entry| locate(entry, home))
}

/// The first `program` in an absolute folder of `$PATH`.
pub fn which(program: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders)
        .map(|folder| folder.join(program))
        .find(|path| path.is_absolute() && path.is_file())
}

fn locate(entry: &str, home: &Path) -> PathBuf {
    let (first, rest) = entry.split_once('/').unwrap_or((entry, ""));
    let Some((variable, default)) = ROOTS.iter().find(|(variable, _)| *variable == first) else {
        return home.join(entry);
    };
    let moved = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    moved.unwrap_or_else(|| home.join(default)).join(rest)
}
