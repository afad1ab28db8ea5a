//! Chat templates, with the settings, names and functions that `transformers` gives one.

use std::collections::BTreeMap;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, ErrorKind, Value, context};

/// A conversation in which the user says `text`, and the model answers next.
pub(super) fn render(
    template: &str,
    named_tokens: &BTreeMap<String, String>,
    text: &str,
) -> Result<String, Error> {
    let mut jinja = Environment::new();
    jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    minijinja_contrib::add_to_environment(&mut jinja);
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja.add_filter("tojson", to_json);
    // Templates ask this of `tools`, and minijinja can iterate over none.
    jinja.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    jinja.add_function("raise_exception", |message: String| Err::<String, _>(failure(message)));
    jinja.add_function("strftime_now", |format: &str| {
        jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now()).map_err(failure)
    });
    for (name, token) in named_tokens {
        jinja.add_global(name.clone(), token.clone());
    }
    let messages = vec![context! { role => "user", content => text }];
    let names = context! { messages, add_generation_prompt => true, tools => (), documents => () };
    jinja.render_str(&in_plain_jinja(template), names)
}

fn failure(cause: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause.to_string())
}

/// With the line ends that Jinja reads, and without `generation`, a block that only marks the model's words for
/// training.
fn in_plain_jinja(template: &str) -> String {
    ["{% ", "{%- "].iter().fold(template.replace("\r\n", "\n"), |template, open| {
        let template = template.replace(&format!("{open}generation "), &format!("{open}if true "));
        template.replace(&format!("{open}endgeneration "), &format!("{open}endif "))
    })
}

/// As Python's `json.dumps`. minijinja's own filter also escapes the characters that are special in HTML.
fn to_json(value: &Value, options: Kwargs) -> Result<String, Error> {
    let ascii = options.get::<Option<bool>>("ensure_ascii")?.unwrap_or(false);
    let json = minijinja::filters::tojson(value, None, options)?.to_string();
    // Between the escaped backslashes, every backslash opens an escape.
    let parts = json.split(r"\\").map(|part| {
        let restore =
            |part: String, c: char| part.replace(&format!("\\u{:04x}", c as u32), &c.to_string());
        "<>&'".chars().fold(part.to_owned(), restore)
    });
    let json = parts.collect::<Vec<_>>().join(r"\\");
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ ..0x7f) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    Ok(if ascii { json.encode_utf16().map(escape).collect() } else { json })
}
