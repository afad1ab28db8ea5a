//! The CPU version and the seeded weights, on which the kernel's tests rest.

use std::collections::BTreeSet;

use decode::{Config, Model, Reference, Settings};

use crate::{assert_says, refusal};

#[test]
fn seeded_models_give_varied_tokens() {
    let tokens = |seed| {
        let model = Model::seeded(Config::tiny(), seed);
        let mut reference = Reference::new(&model);
        let after = |&token: &u32| Some(Reference::best(&reference.read(&[token])));
        std::iter::successors(Some(1), after).take(32).collect::<Vec<_>>()
    };
    // Any greedy answer may fall into a loop, so this counts over several.
    let distinct = [0, 1, 2, 3, 4, 5, 6, 7].map(|seed| BTreeSet::from_iter(tokens(seed)).len());
    assert!(distinct.iter().sum::<usize>() >= 8 * 16, "{distinct:?}");
    assert_ne!(tokens(0), tokens(1));
}

#[test]
fn ties_go_to_the_lowest_token() {
    assert_eq!(Reference::best(&[-1.0, 3.0, 2.0, 3.0]), 1);
}

#[test]
fn the_cache_limits_prompt_and_answer() {
    let room = |prompt: &[u32], most| Settings::greedy(most).room(&Config::tiny(), prompt, 8);
    assert_eq!(room(&[1; 3], 2).unwrap(), 2);
    assert_eq!(room(&[1; 3], usize::MAX).unwrap(), 6);
    assert_eq!(room(&[1; 8], 5).unwrap(), 1);
    assert_says(&refusal(room(&[1; 9], 1)), &["9 tokens", "8 positions"]);
    assert_says(&refusal(room(&[], 1)), &["no tokens"]);
    assert_says(&refusal(room(&[96], 1)), &["token 96", "vocabulary"]);
}

#[test]
fn unusable_temperatures_are_refused() {
    for temperature in [-1.0, 1e-40, f32::NAN, f32::INFINITY] {
        let settings = Settings { temperature, ..Settings::greedy(1) };
        assert_says(&refusal(settings.room(&Config::tiny(), &[1], 8)), &["temperature"]);
    }
}

#[test]
fn the_judge_sees_a_wrong_token() {
    let (model, settings) = (Model::seeded(Config::tiny(), 0), Settings::greedy(1));
    let best = Reference::best(&Reference::new(&model).read(&[1]));
    let shortfall = |token| Reference::new(&model).judge(&[1], &settings, &[token]).0;
    assert_eq!(shortfall(best), 0.0);
    assert!(shortfall(best ^ 1) > 0.1 && shortfall(96).is_infinite());
    assert!(Reference::distance(&[0.0, -f32::NAN], &[0.0; 2]).is_infinite());
}
