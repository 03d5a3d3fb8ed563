//! Requests and passwords in languages that are not written in Latin-1. A few phrases stand for each.

use memchr::memmem;

use super::reading::*;
use super::shapes::{is_mixed, is_unmistakable};
use super::values::Value;
use super::{Hit, Span, Thresholds, View};

/// Each is a command that points at what is being said, and must end its clause.
const REQUESTS: &[&str] = &[
    "не запоминай это",
    "не запоминайте это",
    "не сохраняй это",
    "не сохраняйте это",
    "не записывай это",
    "это не запоминай",
    "это не сохраняй",
    "это между нами",
    "не запам'ятовуй це",
    "не зберігай це",
    "не записуй це",
    "لا تحفظ هذا",
    "لا تتذكر هذا",
    "لا تسجل هذا",
    "لا تحفظ هذه الرسالة",
    "لا تحفظ هذه المحادثة",
    "याद मत रखना",
    "सेव मत करना",
    "不要记录",
    "不要记住",
    "别记住",
    "别记录",
    "不要記錄",
    "不要記住",
    "不要记下来",
    "别记下来",
    "不要保存这条消息",
    "不要保存这个",
    "这条消息请不要保存",
    "記憶しないで",
    "覚えないで",
    "覚えておかないで",
    "これは記録しないで",
    "これは保存しないで",
    "オフレコで",
    "기억하지 마",
    "기억하지 말아",
    "이건 저장하지 마",
    "이건 저장하지 말아",
    "이건 기록하지 마",
];
const COURTESIES: [&str; 8] =
    ["пожалуйста", "будь ласка", "من فضلك", "ください", "お願い", "줘", "주세요", "세요"];
/// In Chinese, what is not to be kept comes after the command.
const OBJECTS: [&str; 10] =
    ["这个", "这条", "这段", "这些", "这件", "这句", "這個", "這條", "這件", "以下"];
const PASSWORDS: [&str; 16] = [
    "пароль",
    "пароля",
    "密码",
    "密碼",
    "パスワード",
    "비밀번호",
    "비번",
    "كلمة المرور",
    "كلمة السر",
    "סיסמ",
    "पासवर्ड",
    "รหัสผ่าน",
    "κωδικ",
    "hasło",
    "şifre",
    "mật khẩu",
];
const NUMBERS: [&str; 9] =
    ["пин", "пін", "暗証番号", "验证码", "인증번호", "身份证", "身分證", "マイナンバー", "снилс"];
/// How far after its label a value may start.
const REACH: usize = 80;

pub fn find_requests(view: &View, _: Thresholds) -> Vec<Hit> {
    let text = &view.lower[..];
    let ends_clause = |span: &Span| {
        let rest = &text[run_end(text, span.end, is_blank)..];
        rest.first().is_none_or(|byte| b",.:;!\n".contains(byte))
            || COURTESIES.iter().chain(&OBJECTS).any(|word| rest.starts_with(word.as_bytes()))
    };
    occurrences(view, REQUESTS).filter(ends_clause).map(Hit::from).collect()
}

pub fn find_secrets(view: &View, thresholds: Thresholds) -> Vec<Hit> {
    let text = &view.text[..];
    let is_number = |value: &Value| value.text.iter().all(u8::is_ascii_digit);
    let passwords = occurrences(view, &PASSWORDS).filter_map(|label| {
        value_after(text, label.end).filter(|value| {
            let is_close = value.span.start - label.end <= REACH / 4;
            value.is_filled(thresholds.value_length)
                && (is_unmistakable(value.text)
                    || (is_close && (is_mixed(value.text) || is_number(value))))
        })
    });
    let pins = occurrences(view, &NUMBERS)
        .filter(|label| !matches!(text[label.end..], [0xD0 | 0xD1, ..]))
        .filter_map(|label| value_after(text, label.end))
        .filter(|value| is_number(value) && (4..=18).contains(&value.text.len()));
    passwords.chain(pins).map(|value| value.span.into()).collect()
}

fn occurrences<'a>(view: &'a View, phrases: &'a [&str]) -> impl Iterator<Item = Span> + 'a {
    phrases
        .iter()
        .take_while(|_| view.has_other_script)
        .flat_map(|phrase| memmem::find_iter(&view.lower, phrase).map(|at| at..at + phrase.len()))
}

/// The first run of ASCII with a digit in it. These scripts may put no space around it.
fn value_after(text: &[u8], from: usize) -> Option<Value<'_>> {
    let near = &text[..text.len().min(from + REACH)];
    let digit = run_end(near, from, |byte| !byte.is_ascii_digit() && !b"\n;?".contains(&byte));
    near.get(digit).filter(|byte| byte.is_ascii_digit())?;
    let is_inside = |byte: u8| byte.is_ascii_graphic() && !b"\"'`,;:()[]".contains(&byte);
    let end = run_end(&text[..text.len().min(digit + REACH)], digit, is_inside);
    let end = run_start(text, end, |byte| b".?".contains(&byte));
    Some(Value::at(text, run_start(text, digit, is_inside)..end))
}
