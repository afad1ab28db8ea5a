//! The check of another crate's buffer that does not know its own card.

use crate::{
    ArgumentProblem, Error, Result,
    backend::{Backend, BoundBuffer},
};

/// Fails unless `buffer`, an argument in [`Place::Foreign`](crate::arguments::region::Place::Foreign), is on the device's card.
///
/// Once is enough: the call borrows the buffer, and a card that has been opened keeps its context.
pub(crate) fn check(
    backend: &dyn Backend,
    kernel: &'static str,
    buffer: &BoundBuffer,
) -> Result<()> {
    let problem = problem(backend.card_at(buffer.address)?, backend.info().ordinal);
    problem.map_or(Ok(()), |problem| {
        Err(Error::Argument { kernel, argument: buffer.argument, problem })
    })
}

fn problem(buffers_card: Option<u32>, devices_card: Option<u32>) -> Option<ArgumentProblem> {
    match buffers_card {
        None => Some(ArgumentProblem::Freed),
        card => (card != devices_card).then_some(ArgumentProblem::WrongDevice),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_memory_of_the_devices_own_card_passes() {
        assert_eq!(problem(Some(1), Some(1)), None);
        assert_eq!(problem(Some(0), Some(1)), Some(ArgumentProblem::WrongDevice));
        assert_eq!(problem(None, Some(0)), Some(ArgumentProblem::Freed));
    }
}
