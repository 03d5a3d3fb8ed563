//! Secrets passed to a program: `--password abc`, `curl -u user:abc`, `mysql -pabc`.

use memchr::{memchr, memchr_iter, memrchr3_iter};

use super::names::{Kind, Name, is_secret_name};
use super::reading::*;
use super::values::{Value, is_expression, is_location, looks_secret};
use super::{Hit, Thresholds, View};

/// How far before an option its program is looked for.
const COMMAND_WINDOW: usize = 400;
/// The longest option that is read.
const MAX_OPTION: usize = 48;

/// A short option, and the programs to which it gives a password.
const SHORT_OPTIONS: [(u8, &str); 6] = [
    (
        b'p',
        "sshpass login mongo mongosh mongodump mongorestore mongoimport mongoexport \
        useradd 7z unrar",
    ),
    (b'k', "openssl"),
    (b'N', "ssh-keygen"),
    (b'a', "redis-cli valkey-cli"),
    (b'P', "sqlcmd bcp zip unzip mosquitto_pub mosquitto_sub ipmitool isql"),
    (b'w', "ldapsearch ldapadd ldapmodify ldapwhoami add-generic-password"),
];
/// Long options that have one dash.
const LONG_OPTIONS: &str =
    "password passwd pass storepass keypass srcstorepass deststorepass token";
/// After a space, the word that follows their `-p` is a database.
const MYSQL: &str = "mysql mysqldump mysqladmin mysqlimport mariadb mariadb-dump";

pub fn find(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    let text = &view.text[..];
    let starts_option = |&at: &usize| {
        let before = byte_before(text, at);
        (is_space(before) || before == b'`') && !is_space(byte_at(text, at + 1))
    };
    memchr_iter(b'-', text)
        .filter(starts_option)
        .filter_map(|dash| secret_of(text, dash))
        .filter(|value| value.is_filled(thresholds.value_length) && value.text[0] != b'-')
        .map(|value| value.whole_span(text).into())
        .collect()
}

fn secret_of(text: &[u8], dash: usize) -> Option<Value<'_>> {
    let end = run_end(&text[..text.len().min(dash + MAX_OPTION)], dash, is_name);
    let argument = |at| Value::read(text, run_end(text, at, |b| is_blank(b) || b == b'='));
    match text[dash + 1..end] {
        [b'-', ..] if is_one_of(&text[dash..end], "--user --proxy-user --auth") => {
            after_user(argument(end))
        }
        [b'-', ..] if is_one_of(&text[dash..end], "--value --body --secret-string") => {
            let mut words = command_before(text, dash).split(|&byte| !is_name(byte));
            Some(argument(end))
                .filter(|value| looks_secret(value.text) && words.any(is_secret_name))
        }
        [b'-', ..] if is_blank(byte_at(text, end)) => {
            let name = Name::ending_at(text, end)?;
            Some(argument(end)).filter(|value| is_argument(text, &name, value))
        }
        [_, _, _, ..] if is_one_of(&text[dash + 1..end], LONG_OPTIONS) => Some(argument(end))
            .filter(|value| looks_secret(value.text) && !value.text.contains(&b':')),
        [b'a'] if is_option_of(text, dash, "http https xh") => after_user(argument(end)),
        [b'U', ..] if is_option_of(text, dash, "smbclient rpcclient") => {
            let pair = argument(dash + 2);
            Some(Value::read(text, pair.span.start + memchr(b'%', pair.text)? + 1))
        }
        [b'u', ..] if is_option_of(text, dash, "lftp") => {
            let user = argument(dash + 2);
            (byte_at(text, user.read_to) == b',').then(|| Value::read(text, user.read_to + 1))
        }
        [b'u' | b'U', ..] if is_option_of(text, dash, "curl") => after_user(argument(dash + 2)),
        [b's' | b'S' | b'f' | b'L', .., b'u'] if is_option_of(text, dash, "curl") => {
            after_user(argument(end))
        }
        [b'p', ..] if !is_space(byte_at(text, dash + 2)) && is_option_of(text, dash, MYSQL) => {
            Some(argument(dash + 2)).filter(|value| !is_port_mapping(value.text))
        }
        [letter, ..] => {
            let (_, programs) = SHORT_OPTIONS.iter().find(|option| option.0 == letter)?;
            let value = is_option_of(text, dash, programs).then(|| argument(dash + 2))?;
            (end == dash + 2 || looks_secret(value.text)).then_some(value)
        }
        [] => None,
    }
}

/// The command that the option at `dash` is in, up to that option.
fn command_before(text: &[u8], dash: usize) -> &[u8] {
    let window = window_before(text, dash, COMMAND_WINDOW);
    let ends_command = |&at: &usize| match window[..=at] {
        [.., b'\\', b'\n'] | [.., b'\\', b'\r', b'\n'] => false,
        [.., b'\n'] | [.., b' ', b'|'] | [.., b'&', b'&'] => true,
        _ => false,
    };
    let start = memrchr3_iter(b'\n', b'|', b'&', window).find(ends_command).unwrap_or(0);
    &window[start..]
}

fn is_option_of(text: &[u8], dash: usize, programs: &str) -> bool {
    let command = command_before(text, dash);
    entries(programs).any(|program| {
        memchr_iter(program[0], command).any(|at| {
            let after = command[at..].strip_prefix(program).and_then(<[u8]>::first);
            after.is_some_and(|&byte| is_blank(byte)) && starts_word(command, at)
        })
    })
}

/// The password of `user:password`.
fn after_user(pair: Value<'_>) -> Option<Value<'_>> {
    let skipped = memchr(b':', pair.text)? + 1;
    let (user, text) = (&pair.text[..skipped - 1], &pair.text[skipped..]);
    // `--user 1000:1000` and `--user www-data:www-data` name a group.
    let is_group = user == text || is_port_mapping(pair.text) || is_one_of(text, "nogroup docker");
    (!is_group).then(|| Value { text, span: pair.span.start + skipped..pair.span.end, ..pair })
}

/// As in `docker run --name mysql -p3306:3306`.
fn is_port_mapping(value: &[u8]) -> bool {
    value.contains(&b':') && value.iter().all(|byte| b"0123456789:.".contains(byte))
}

/// Not the next word of a sentence about the option, nor its stand-in in a usage line.
fn is_argument(text: &[u8], name: &Name, value: &Value) -> bool {
    if looks_secret(value.text) {
        return true;
    }
    let next = byte_at(text, run_end(text, value.span.end, is_blank));
    let is_last = value.is_quoted || b"\r\n-\\".contains(&next);
    let is_stand_in = value.text.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_')
        || is_one_of(value.text, "option options argument parameter switch instead")
        || is_expression(value.text)
        || is_location(value.text);
    name.kind != Kind::Hint && is_last && !is_stand_in
}
