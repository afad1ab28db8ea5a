//! Which PTX a driver can compile. It refuses a text from a later release of CUDA, with error 222.

use crate::{Error, Ptx, Result, code::ptx::directive};

/// The text to load on a card under this `driver`, and the release that the card's best text needs.
pub(super) fn choose(ptx: &Ptx, card: u32, driver: u32) -> Result<(&'static str, u32)> {
    let absent = || Error::NoPtx { card, compiled: ptx.architectures() };
    let needs = needed(ptx.text(card).ok_or_else(absent)?);
    let text = ptx.best(card, |text| needed(text) <= driver);
    Ok((text.ok_or(Error::OldDriver { driver, needs })?, needs))
}

/// The release of CUDA that a text needs of the driver, as the driver gives its own: 12070 is 12.7.
fn needed(text: &str) -> u32 {
    let declared = directive(text, ".version ");
    let numbers = declared.and_then(|rest| rest.split_whitespace().next()?.split_once('.'));
    let version = numbers.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
    // From the release history in the PTX manual. CUDA 12.5 and 12.6 both have PTX 8.5.
    let (major, minor): (u8, u8) = version.unwrap_or_default();
    let skipped = major == 8 && minor >= 6;
    (u32::from(major) + 4) * 1000 + (u32::from(minor) + u32::from(skipped)) * 10
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_driver_gets_older_ptx_or_is_told_what_is_needed() {
        const TEXTS: [&str; 2] = [".version 7.8\n.target sm_80\n", ".version 8.6\n.target sm_90\n"];
        // SAFETY: no kernel is looked up.
        let (both, new) = unsafe { (Ptx::new(&TEXTS), Ptx::new(&[TEXTS[1]])) };
        assert_eq!(choose(&both, 90, 12070).unwrap(), (TEXTS[1], 12070));
        assert_eq!(choose(&both, 90, 12060).unwrap(), (TEXTS[0], 12070));
        let refusal = choose(&new, 90, 12040).unwrap_err().to_string();
        assert!(refusal.contains("CUDA 12.7 or later, and the one here is for 12.4"), "{refusal}");
    }

    #[test]
    fn each_version_names_the_release_that_brought_it() {
        for (ptx, cuda) in
            [("7.8", 11080), ("8.5", 12050), ("8.6", 12070), ("8.8", 12090), ("9.0", 13000)]
        {
            assert_eq!(needed(&format!("//\n.version {ptx}\n.target sm_90\n")), cuda);
        }
    }
}
