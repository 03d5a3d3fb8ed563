//! Passwords that only their place gives away: in a DSN, a `.pgpass` line or a program's arguments.

use memchr::{memchr_iter, memmem};

use super::reading::*;
use super::shapes::is_mixed;
use super::values::Value;
use super::{Hit, Span, Thresholds, View};

/// How far a word or a line is read.
const REACH: usize = 200;
pub const CUES: &str =
    "htpasswd net wandb vault cargo rabbitmqctl wpa mosquitto echo securestring auth wifi";
/// Commands whose last argument is a secret.
const LAST_ARGUMENTS: [&str; 9] = [
    "htpasswd -",
    "net use",
    "wandb login",
    "vault login",
    "cargo login",
    "rabbitmqctl add_user",
    "rabbitmqctl change_password",
    "wpa_passphrase ",
    "mosquitto_passwd -b",
];
/// Commands that read a password from the `echo` before them.
const READERS: &str = "sudo chpasswd passwd kinit cryptsetup";

pub fn find(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    let text = &view.text[..];
    let mut found: Vec<Span> = Vec::new();
    found.extend(memchr_iter(b'@', text).filter_map(|at| before_host(text, at)));
    for number in view.numbers.iter().filter(|number| byte_at(text, number.end) == b':') {
        found.extend(bot_token(text, number).or_else(|| pgpass_password(text, number)));
    }
    for cue in view.cues.iter().filter(|cue| cue.may_name) {
        found.extend(in_command(text, &cue.span));
    }
    found.retain(|span| Value::at(text, span.clone()).is_filled(thresholds.value_length));
    found.into_iter().map(Hit::from).collect()
}

/// The secret in the command that starts with `word`.
fn in_command(text: &[u8], word: &Span) -> Option<Span> {
    let rest = &text[word.start..text.len().min(word.start + REACH)];
    if let Some(command) =
        LAST_ARGUMENTS.iter().find(|command| rest.starts_with(command.as_bytes()))
    {
        return last_argument(text, word.start + command.len());
    }
    match &text[word.start..text.len().min(word.end + 1)] {
        b"echo " => piped(text, word.end + 1),
        b"SecureString " | b"AUTH " => {
            let value = Value::read(text, word.end + 1);
            is_mixed(value.text).then(|| value.whole_span(text))
        }
        // The text of a QR code for a network.
        b"WIFI:" => {
            let start = memmem::find(rest, b";P:")? + 3;
            Some(word.start + start..word.start + run_end(rest, start, |byte| byte != b';'))
        }
        _ => None,
    }
}

/// `root:abc@tcp(db)/shop`, `bob:abc@db:5432` and Oracle's `hr/abc@ORCL`.
fn before_host(text: &[u8], at: usize) -> Option<Span> {
    let lead = window_before(text, at, REACH);
    let start = run_start(lead, lead.len(), |byte| !is_space(byte) && !b"\"'`=(<,".contains(&byte));
    // A URL may have lost the colon after its scheme.
    let start = memmem::find(&lead[start..], b"//").map_or(start, |slashes| start + slashes + 2);
    let pair = lead[start..].strip_prefix(b"jdbc:oracle:thin:").unwrap_or(&lead[start..]);
    let user = run_end(pair, 0, |byte| is_name(byte) || byte == b'.');
    let password = pair
        .get(user + 1..)
        .filter(|_| user > 0 && is_name(byte_at(text, at + 1)) || text[at..].starts_with(b"@/"))?;
    let rest = &text[at + 1..];
    let is_secret = match pair[user] {
        b':' if rest.starts_with(b"tcp(") || rest.starts_with(b"unix(") => true,
        b':' => {
            is_mixed(password)
                && !password.contains(&b'/')
                && !rest.starts_with(b"sha256")
                && !is_one_of(&pair[..user], "mailto sip xmpp acct npm from to cc email user")
        }
        b'/' => ["sqlplus", "expdp", "impdp", "rman", "oracle:"]
            .iter()
            .any(|tool| contains(lead, tool.as_bytes())),
        _ => false,
    };
    is_secret.then(|| at - password.len()..at)
}

/// A Telegram bot's number, a colon and its key.
fn bot_token(text: &[u8], number: &Span) -> Option<Span> {
    let key = number.end + 1;
    let end = run_end(&text[..text.len().min(key + REACH)], key, is_name);
    ((8..=10).contains(&number.len()) && (34..=36).contains(&(end - key)) && text[key] == b'A')
        .then_some(number.start..end)
}

/// The last field of `host:port:database:user:password`.
fn pgpass_password(text: &[u8], port: &Span) -> Option<Span> {
    if !(4..=5).contains(&port.len()) || byte_before(text, port.start) != b':' {
        return None;
    }
    let is_field = |byte| is_name(byte) || b".*".contains(&byte);
    let host = run_start(text, port.start - 1, is_field);
    let text = &text[..text.len().min(port.end + REACH)];
    let mut at = port.end;
    for _ in 0..2 {
        let end = run_end(text, at + 1, is_field);
        let is_named = matches!(byte_at(text, at + 1), b'a'..=b'z' | b'A'..=b'Z' | b'*');
        if !is_named || byte_at(text, end) != b':' {
            return None;
        }
        at = end;
    }
    let end = run_end(text, at + 1, |byte| !is_space(byte) && !b"\"'`".contains(&byte));
    let password = &text[at + 1..end];
    let is_secret = text[port.clone()].ends_with(b"432") || is_mixed(password);
    (is_secret && byte_before(text, host) != b':' && !password.contains(&b':'))
        .then_some(at + 1..end)
}

fn last_argument(text: &[u8], from: usize) -> Option<Span> {
    let text = &text[..text.len().min(from + REACH)];
    let line = &text[..run_end(text, from, |byte| !b"\r\n`|".contains(&byte))];
    let (command, arguments) = line.split_at(from);
    // Without `-b`, the last argument of `htpasswd` is a user.
    let options = arguments.split(|&byte| byte == b' ').next()?;
    if command.ends_with(b"htpasswd -") && !options.contains(&b'b') {
        return None;
    }
    // Options or a sentence may follow it.
    let starts = (from..line.len())
        .rev()
        .filter(|&at| is_blank(line[at - 1]) && !b"/-\\ ".contains(&line[at]));
    let mut values = starts.map(|start| Value::read(line, start));
    values
        .find(|value| is_mixed(value.text) && !value.text.contains(&b'\\'))
        .map(|value| value.span)
}

/// `echo abc | sudo -S ...`, `echo bob:abc | chpasswd`.
fn piped(text: &[u8], from: usize) -> Option<Span> {
    let text = &text[..text.len().min(from + REACH)];
    let value = Value::read(text, from + if text[from..].starts_with(b"-n ") { 3 } else { 0 });
    let pipe = run_end(text, value.read_to, |byte| b"\"' ".contains(&byte));
    let command =
        text[pipe..].strip_prefix(b"|")?.split(|&byte| byte == b'\n').next()?.trim_ascii();
    let command = if contains(command, b"sudo -S") {
        command
    } else {
        command.strip_prefix(b"sudo ").unwrap_or(command)
    };
    let reads = is_one_of(&command[word_after(command, 0)], READERS)
        || contains(command, b"--password-stdin");
    let user = value.text.iter().position(|&byte| byte == b':').map_or(0, |colon| colon + 1);
    reads.then(|| value.span.start + user..value.span.end)
}
