//! Between text and tokens.

use std::fs;

use anyhow::{Context, Result, anyhow};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, context};
use serde_json::Value;
use tokenizers::{DecodeOptions, DecodeStream, EncodeOptions, Tokenizer};

use crate::config::field;
use crate::files::{Files, read_json};

/// A model's tokenizer and chat template.
pub struct Text {
    tokenizer: Tokenizer,
    /// The Jinja template that sets out a conversation, which instruction-tuned models have.
    template: Option<String>,
    /// `tokenizer_config.json`, which spells the special tokens for the template.
    config: Value,
}

/// Turns tokens into text as they arrive. A character may take several tokens.
pub struct Answer(DecodeStream);

impl Text {
    pub fn load(files: &Files) -> Result<Self> {
        let tokenizer = files.required("tokenizer.json", |path| {
            tokenizers::from_file(path).map_err(|e| anyhow!(e))
        })?;
        let config = files.optional("tokenizer_config.json", read_json)?.unwrap_or_default();
        let template = match field(&config, "chat_template")
            .context("cannot use tokenizer_config.json")?
        {
            None => files.optional("chat_template.jinja", |path| Ok(fs::read_to_string(path)?))?,
            template => template,
        };
        Ok(Self { tokenizer, template, config })
    }

    /// The tokens of a text that the model is to continue.
    pub fn plain(&self, text: &str) -> Result<Vec<u32>> {
        self.encode(text, &EncodeOptions::default())
    }

    /// The tokens of a conversation in which the user says `text` and the model answers next. For a model with no chat
    /// template, [`plain`](Self::plain).
    pub fn question(&self, text: &str) -> Result<Vec<u32>> {
        let Some(template) = &self.template else { return self.plain(text) };
        let chat = self.render(template, text).context("cannot use the model's chat template")?;
        // The template has written the special tokens.
        self.encode(&chat, &EncodeOptions::no_specials())
    }

    /// For the tokens that follow `prompt`.
    pub fn answer(&self, prompt: &[u32]) -> Answer {
        Answer(self.tokenizer.decode_stream(prompt.to_vec(), DecodeOptions::default()))
    }

    fn encode(&self, text: &str, options: &EncodeOptions) -> Result<Vec<u32>> {
        let encodings = self
            .tokenizer
            .encode(text, &options.clone().without_truncation().without_padding())
            .wait();
        Ok(encodings
            .map_err(|error| anyhow!(error))?
            .iter()
            .flat_map(|encoding| encoding.ids())
            .copied()
            .collect())
    }

    /// With the settings and names that `transformers` gives a template.
    fn render(&self, template: &str, text: &str) -> Result<String, minijinja::Error> {
        let mut jinja = Environment::new();
        jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        jinja.add_function("raise_exception", |message: String| {
            Err::<String, _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        let [bos_token, eos_token] = ["bos_token", "eos_token"].map(|name| {
            let token = &self.config[name];
            token.as_str().or(token["content"].as_str()).unwrap_or_default().to_owned()
        });
        let messages = vec![context! { role => "user", content => text }];
        jinja.render_str(
            template,
            context! { messages, bos_token, eos_token, add_generation_prompt => true },
        )
    }
}

impl Answer {
    /// The text that this token completes, which may be empty.
    pub fn push(&mut self, token: u32) -> Result<String> {
        Ok(self.0.step(&[token]).map_err(|error| anyhow!(error))?.unwrap_or_default())
    }
}
