use dsh_workspace::{Page, Result, Window, read};

use crate::{Scratch, pick, utf16};

pub fn page(scratch: &Scratch, name: &str, offset: u64, limit: usize) -> Result<Page> {
    let window = Window { offset, limit, max_line_chars: 20, max_bytes: 1000 };
    read(&scratch.access.open(name.as_ref())?, &window, &scratch.access.cancel)
}

#[test]
fn every_way_of_saving_a_text_reads_the_same() {
    let scratch = Scratch::new();
    let files = [
        "é1\n\n𝄞\n".into(),
        "é1\r\n\r\n𝄞".into(),
        "\u{feff}é1\n\r\n𝄞\n".into(),
        utf16("é1\r\n\r\n𝄞\r\n", u16::to_le_bytes),
        utf16("é1\n\n𝄞", u16::to_be_bytes),
    ];
    for bytes in files {
        scratch.put("f", &bytes);
        let page = page(&scratch, "f", 1, 10).unwrap();
        assert_eq!((page.lines.join("|"), page.total_lines), ("é1||𝄞".into(), Some(3)), "{bytes:?}");
    }
}

#[test]
fn any_window_agrees_with_splitting_the_whole_file() {
    let (scratch, mut rng) = (Scratch::new(), fastrand::Rng::with_seed(1));
    for _ in 0..100 {
        let size = pick(&mut rng, &[0, 5, 300, 30_000]);
        let text: String = (0..size).map(|_| pick(&mut rng, &["a", "é", "long run", "\n", "\r\n"])).collect();
        scratch.put("f", &text);
        let lines: Vec<String> = text.lines().map(|line| line.chars().take(20).collect()).collect();
        let (offset, limit) = (rng.usize(1..lines.len() + 3), rng.usize(1..20));
        let page = page(&scratch, "f", offset as u64, limit).unwrap();
        assert_eq!(page.lines, lines.iter().skip(offset - 1).take(limit).cloned().collect::<Vec<_>>());
        assert_eq!(page.total_lines, Some(lines.len() as u64));
        assert_eq!(page.more, offset + limit <= lines.len());
    }
}

#[test]
fn a_long_line_and_a_long_page_are_cut_and_say_so() {
    let scratch = Scratch::new();
    scratch.put("f", "x".repeat(100_000) + &"\nshort line".repeat(500));
    let page = page(&scratch, "f", 1, 2000).unwrap();
    assert_eq!((page.lines[0].len(), page.cut.len(), page.cut[0].line), (20, 1, 1));
    assert_eq!(page.cut[0].bytes, 100_000);
    let numbered: usize = page.lines.iter().zip(1..).map(|(line, n)| format!("{n}: {line}\n").len()).sum();
    assert!(page.more && (980..=1000).contains(&numbered), "{numbered}");
}

#[test]
fn what_is_not_a_readable_text_file_is_refused_at_once() {
    let scratch = Scratch::new();
    scratch.put("binary", b"\x7fELF\0\0");
    scratch.put("key.secret", "dummy");
    scratch.run("mkfifo", &["pipe"]);
    std::os::unix::fs::symlink("key.secret", scratch.root.join("link")).unwrap();
    for (name, code) in [
        ("binary", "FS_NOT_TEXT"),
        ("pipe", "FS_NOT_REGULAR_FILE"),
        ("/dev/zero", "SANDBOX_UNREADABLE"),
        (".", "FS_NOT_REGULAR_FILE"),
        ("missing", "FS_NOT_FOUND"),
        ("key.secret", "SANDBOX_UNREADABLE"),
        ("link", "SANDBOX_UNREADABLE"),
    ] {
        assert_eq!(page(&scratch, name, 1, 10).err().map(|error| error.code), Some(code), "{name}");
    }
}

#[test]
fn a_cancelled_read_stops() {
    let scratch = Scratch::new();
    scratch.put("f", "text\n");
    drop(scratch.access.cancel.on_drop());
    assert!(page(&scratch, "f", 1, 10).err().unwrap().message.contains("cancelled"));
}
