//! The tokenizer, the chat template and the command, on a model whose tokens are single bytes.

use std::fs;
use std::process::Command;

use decode::{Config, Files, Text};
use serde_json::{Map, Value, json};

use crate::files::Saved;
use crate::{assert_says, refusal};

const START: u32 = 256;

pub fn byte_model() -> Saved {
    let saved = Saved::new(Config { vocabulary: 257, layers: 1, ..Config::tiny() });
    // A byte-level tokenizer spells the bytes that do not print as the characters from 256 on.
    let mut stand_ins = '\u{100}'..;
    let spell = |byte: u8| match byte {
        b'!'..=b'~' | 0xa1..=0xac | 0xae.. => char::from(byte),
        _ => stand_ins.next().unwrap(),
    };
    let vocabulary: Map<_, _> =
        (0..=255).map(spell).zip(0..).map(|(c, id)| (c.into(), json!(id))).collect();
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true});
    let start = json!({
        "id": START, "content": "<s>", "special": true,
        "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
    });
    let model = json!({"type": "BPE", "vocab": vocabulary, "merges": []});
    let file = json!({"version": "1.0", "added_tokens": [start], "pre_tokenizer": bytes, "decoder": bytes, "model": model});
    saved.write("tokenizer.json", file);
    saved
}

fn text(saved: &Saved) -> anyhow::Result<Text> {
    Text::load(&Files::in_folder(saved.path("")))
}

fn bytes(text: &str) -> Vec<u32> {
    text.bytes().map(u32::from).collect()
}

#[test]
fn a_character_is_shown_when_its_last_token_comes() {
    let mut answer = text(&byte_model()).unwrap().answer(&bytes("é"));
    let pieces: Vec<_> =
        bytes("a語b").into_iter().chain([START]).map(|token| answer.push(token).unwrap()).collect();
    assert_eq!(pieces, ["a", "", "", "語", "b", ""]);
}

#[test]
fn the_template_surrounds_the_question_which_stays_text() {
    let saved = byte_model();
    let question = || text(&saved)?.question("{{ 1 }} <&");
    assert_eq!(question().unwrap(), bytes("{{ 1 }} <&"));

    let template = "{{ bos_token }}{% for m in messages %}\n{{ m.role }}: {{ m['content'] }}\n  {% endfor %}\n\
                    {% if add_generation_prompt %}A:{% endif %}";
    let expected = [vec![START], bytes("user: {{ 1 }} <&\nA:")].concat();
    saved.write("tokenizer_config.json", json!({"bos_token": "<s>", "chat_template": template}));
    assert_eq!(question().unwrap(), expected);
    saved.write("tokenizer_config.json", json!({"bos_token": {"content": "<s>"}}));
    fs::write(saved.path("chat_template.jinja"), template).unwrap();
    assert_eq!(question().unwrap(), expected);
    fs::write(saved.path("chat_template.jinja"), "{{ raise_exception('no users') }}").unwrap();
    assert_says(&refusal(question()), &["chat template", "no users"]);
}

/// `checks/prompts.py` shows that `transformers` gives the same.
#[test]
fn prompts_get_the_tokens_that_transformers_gives() {
    let tokenizer: Value = serde_json::from_str(include_str!("../prompts/tokenizer.json")).unwrap();
    let cases: Vec<Value> = serde_json::from_str(include_str!("../prompts/cases.json")).unwrap();
    let vocabulary = tokenizer["model"]["vocab"].as_object().unwrap();
    let spell = |id: &u32| vocabulary.iter().find(|it| it.1 == id).unwrap().0.as_str();
    let faults = cases.iter().filter_map(|case| {
        let saved = Saved::new(Config { layers: 1, ..Config::tiny() });
        saved.write("tokenizer.json", tokenizer.clone());
        for (name, content) in case["files"].as_object().unwrap() {
            let content = content.as_str().map_or(content.to_string(), String::from);
            fs::write(saved.path(name), content).unwrap();
        }
        let ids = text(&saved).and_then(|text| match case["plain"].as_str() {
            Some(plain) => text.plain(plain),
            None => text.question(case["question"].as_str().unwrap()),
        });
        let tokens = ids.map_or_else(
            |error| format!("{error:#}"),
            |ids| Vec::from_iter(ids.iter().map(spell)).join(" "),
        );
        (tokens != case["tokens"]).then(|| format!("{}: {tokens}\n", case["name"]))
    });
    let faults: String = faults.collect();
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn a_template_is_told_todays_date() {
    let saved = byte_model();
    fs::write(saved.path("chat_template.jinja"), "{{ strftime_now('%d %b %Y') }}\n\n").unwrap();
    let today =
        || Command::new("date").arg("+%d %b %Y").env("LC_ALL", "C").output().unwrap().stdout;
    let (before, told, after) = (today(), text(&saved).unwrap().question("").unwrap(), today());
    assert!([before, after].iter().any(|date| told == bytes(str::from_utf8(date).unwrap())));
}

#[test]
fn templates_with_no_default_are_refused() {
    let saved = byte_model();
    saved.write(
        "tokenizer_config.json",
        json!({"chat_template": [{"name": "rag", "template": ""}]}),
    );
    assert_says(&refusal(text(&saved)), &["none is called `default`"]);
}

#[test]
fn the_command_answers_traces_and_refuses() {
    let saved = byte_model();
    let run = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_decode"));
        let output = command
            .arg("--simulate")
            .arg("--model")
            .arg(saved.path(""))
            .args(arguments)
            .output()
            .unwrap();
        (
            output.status.success(),
            String::from_utf8(output.stdout).unwrap(),
            String::from_utf8(output.stderr).unwrap(),
        )
    };
    let (passed, answer, report) = run(&["Hi", "--tokens", "4"]);
    assert!(passed, "{report}");
    assert_says(
        &report,
        &["cut short by --tokens 4", "2 tokens read and 4 made", "tokens a second"],
    );

    assert_eq!(run(&["<s>", "--show-prompt"]).1, "[60, 115, 62]\n");
    assert_eq!(run(&["<s>", "--show-prompt", "--plain"]).1, "[256]\n");

    let trace = saved.path("trace.json");
    let (passed, traced_answer, table) = run(&["Hi", "--trace", trace.to_str().unwrap()]);
    assert!(passed, "{table}");
    assert_eq!(traced_answer, answer);
    assert_says(&fs::read_to_string(trace).unwrap(), &["attention"]);

    let (passed, _, error) = run(&["Hello", "--positions", "4"]);
    assert!(!passed);
    assert_says(&error, &["5 tokens", "4 positions"]);
    fs::write(saved.path("tokenizer.json"), "{\"version\": ").unwrap();
    assert_says(&run(&["Hi"]).2, &["cannot use", "tokenizer.json"]);
}
