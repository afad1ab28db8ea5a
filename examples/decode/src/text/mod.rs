//! Between text and tokens.

mod setup;
mod template;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use tokenizers::{DecodeOptions, DecodeStream, EncodeOptions, Tokenizer};

use crate::files::Files;
use setup::Setup;

/// A model's tokenizer and chat template.
pub struct Text {
    tokenizer: Tokenizer,
    setup: Setup,
}

/// Turns tokens into text as they arrive. A character may take several tokens.
pub struct Answer(DecodeStream);

impl Text {
    pub fn load(files: &Files) -> Result<Self> {
        let setup = Setup::load(files)?;
        Ok(Self { tokenizer: tokenizer(&setup.tokenizer)?, setup })
    }

    /// The tokens of a text that the model is to continue. The name of a special token in it becomes that token.
    pub fn plain(&self, text: &str) -> Result<Vec<u32>> {
        encode(&self.tokenizer, text, EncodeOptions::default())
    }

    /// The tokens of a conversation in which the user says `text` and the model answers next, or of `text` alone for a
    /// model with no chat template. The name of a special token in it stays text.
    pub fn question(&self, text: &str) -> Result<Vec<u32>> {
        let (text, own) = self.disarm(text)?;
        let tokenizer = own.as_ref().unwrap_or(&self.tokenizer);
        let Some(template) = &self.setup.template else {
            return encode(tokenizer, &text, EncodeOptions::default());
        };
        let chat = template::render(template, &self.setup.named_tokens, &text)
            .context("cannot use the model's chat template")?;
        // The template has written the special tokens.
        encode(tokenizer, &chat, EncodeOptions::no_specials())
    }

    /// For the tokens that follow `prompt`.
    pub fn answer(&self, prompt: &[u32]) -> Answer {
        Answer(self.tokenizer.decode_stream(prompt.to_vec(), DecodeOptions::default()))
    }

    /// Breaks each name of a *control token* in `text`: a special token, or another added one that the template writes.
    /// If there is any, it also gives the tokenizer to use.
    ///
    /// A tokenizer first picks out such names, then normalises the rest, and then splits that. So a mark goes into each
    /// name, and the new tokenizer's normaliser takes it out. The text is then split as if no such token existed.
    fn disarm(&self, text: &str) -> Result<(String, Option<Tokenizer>)> {
        let template = self.setup.template.as_deref().unwrap_or_default();
        let mut file = self.setup.tokenizer.clone();
        let mut names = Vec::new();
        for token in file["added_tokens"].as_array_mut().into_iter().flatten() {
            let name = token["content"].as_str().unwrap_or_default().to_owned();
            let controls = token["special"] == true || template.contains(&name);
            if controls && !name.trim().is_empty() && text.contains(&name) {
                // Or it would be looked for once the mark is gone.
                token["normalized"] = false.into();
                names.push(name);
            }
        }
        if names.is_empty() {
            return Ok((text.into(), None));
        }

        // Unicode keeps the first of these for a program's own use.
        let mark = ('\u{fdd0}'..=char::MAX).find(|&mark| !text.contains(mark));
        let mark = mark.context("the prompt has every character")?;
        let marked = text.char_indices().flat_map(|(at, character)| {
            let opens_name = names.iter().any(|name| text[at..].starts_with(name));
            [character].into_iter().chain(opens_name.then_some(mark))
        });
        let mut steps =
            vec![json!({"type": "Replace", "pattern": {"String": mark}, "content": ""})];
        steps.extend(Some(file["normalizer"].take()).filter(|own| !own.is_null()));
        file["normalizer"] = json!({"type": "Sequence", "normalizers": steps});
        Ok((marked.collect(), Some(tokenizer(&file)?)))
    }
}

fn tokenizer(file: &Value) -> Result<Tokenizer> {
    let tokenizer = tokenizers::from_str(&file.to_string());
    tokenizer.map_err(|error| anyhow!(error)).context("cannot use tokenizer.json")
}

fn encode(tokenizer: &Tokenizer, text: &str, options: EncodeOptions) -> Result<Vec<u32>> {
    let encodings = tokenizer.encode(text, &options.without_truncation().without_padding()).wait();
    let encodings = encodings.map_err(|error| anyhow!(error))?;
    Ok(encodings.iter().flat_map(|encoding| encoding.ids()).copied().collect())
}

impl Answer {
    /// The text that this token completes, which may be empty.
    pub fn push(&mut self, token: u32) -> Result<String> {
        Ok(self.0.step(&[token]).map_err(|error| anyhow!(error))?.unwrap_or_default())
    }
}
