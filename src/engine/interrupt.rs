//! The operator's request to stop at the next safe point.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Interrupt(watch::Sender<bool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    /// Runs work that is safe to abandon at any moment; `None` if it was.
    pub async fn unless_raised<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut raised = self.0.subscribe();
        tokio::select! {
            biased;
            _ = raised.wait_for(|raised| *raised) => None,
            result = work => Some(result),
        }
    }
}
