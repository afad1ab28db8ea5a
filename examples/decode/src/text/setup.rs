//! What a model's files say of its text. Several may speak of one thing, and `transformers` 5 decides which counts.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::config::field;
use crate::files::{Files, read_json};

pub(super) struct Setup {
    /// `tokenizer.json`, with the changes that the other files make to it.
    pub tokenizer: Value,
    /// The Jinja template that sets out a conversation, which instruction-tuned models have.
    pub template: Option<String>,
    /// The spelling of `bos_token`, `eos_token` and their like, for the template.
    pub named_tokens: BTreeMap<String, String>,
}

impl Setup {
    pub fn load(files: &Files) -> Result<Self> {
        let model = files.required("config.json", read_json)?;
        let mut tokenizer = files.required("tokenizer.json", read_json)?;
        ensure!(tokenizer.is_object(), "cannot use tokenizer.json: it is no JSON object");
        let mut config = files.optional("tokenizer_config.json", read_json)?.unwrap_or_default();
        let in_config = "cannot use tokenizer_config.json";
        match field(&config, "added_tokens_decoder").context(in_config)? {
            Some(added) => add_tokens(&mut tokenizer, added).context(in_config)?,
            // Only an older config, which lists no tokens, is completed by this file.
            None => {
                let map = files.optional("special_tokens_map.json", read_json)?.unwrap_or_default();
                config = Value::Object(entries(&config).chain(entries(&map)).collect());
            }
        }

        let class = config["tokenizer_class"].as_str().or(model["tokenizer_class"].as_str());
        let class = class.filter(|_| model["model_type"] == "llama").unwrap_or_default();
        let defaults = match class.trim_end_matches("Fast") {
            "LlamaTokenizer" if !is_byte_level(&tokenizer) => {
                mark_words_as_llama(&mut tokenizer, &config);
                json!({"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"})
            }
            "GPT2Tokenizer" => {
                let end = "<|endoftext|>";
                json!({"bos_token": end, "eos_token": end, "unk_token": end})
            }
            _ => Value::Null,
        };
        let settings: Map<_, _> = entries(&defaults).chain(entries(&config)).collect();
        let named_tokens = settings.into_iter().filter_map(|(name, token)| {
            let spelling = token.as_str().or(token["content"].as_str())?.to_owned();
            name.ends_with("_token").then_some((name, spelling))
        });

        let template =
            match files.optional("chat_template.jinja", |path| Ok(fs::read_to_string(path)?))? {
                None => template_in(&config).context(in_config)?,
                own_file => own_file,
            };
        Ok(Self { tokenizer, template, named_tokens: named_tokens.collect() })
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (String, Value)> {
    object.as_object().cloned().into_iter().flatten()
}

/// Adds the config's tokens, by id, in place of any that the tokenizer has there.
fn add_tokens(tokenizer: &mut Value, added: BTreeMap<String, Value>) -> Result<()> {
    let own = field::<Vec<Value>>(tokenizer, "added_tokens")?.into_iter().flatten();
    let mut all: BTreeMap<_, _> = own.map(|token| (token["id"].as_u64(), token)).collect();
    for (id, token) in added {
        let id = id.parse().with_context(|| format!("{id:?} is no token's id"))?;
        let special = token["special"] == true;
        let usual = json!({
            "id": id, "special": special, "normalized": !special,
            "single_word": false, "lstrip": false, "rstrip": false,
        });
        all.insert(Some(id), Value::Object(entries(&usual).chain(entries(&token)).collect()));
    }
    tokenizer["added_tokens"] = all.into_values().collect();
    Ok(())
}

fn is_byte_level(tokenizer: &Value) -> bool {
    ["pre_tokenizer", "decoder"]
        .iter()
        .any(|part| tokenizer[part].to_string().contains("\"ByteLevel\""))
}

/// A Llama tokenizer puts `▁` before each word. Its file would also put one after every special token, as only a model
/// with `legacy` set expects.
fn mark_words_as_llama(tokenizer: &mut Value, config: &Value) {
    let scheme = match (config["add_prefix_space"] != false, config["legacy"] == true) {
        (false, _) => "never",
        (true, false) => "first",
        (true, true) => "always",
    };
    tokenizer["normalizer"] = Value::Null;
    tokenizer["pre_tokenizer"] =
        json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": false});
}

/// The config's one template, or the one called `default` among several.
fn template_in(config: &Value) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Named {
        name: String,
        template: String,
    }
    let default = match &config["chat_template"] {
        Value::Array(_) => {
            let mut all = field::<Vec<Named>>(config, "chat_template")?.into_iter().flatten();
            all.rfind(|it| it.name == "default").map(|it| it.template)
        }
        by_name @ Value::Object(_) => field(by_name, "default")?,
        _ => return field(config, "chat_template"),
    };
    default.map(Some).context("it has several chat templates, and none is called `default`")
}
