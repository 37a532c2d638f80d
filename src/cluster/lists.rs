//! Lists of all Nodes, pods and the like, which are read once for all who need them at the same time.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;

use crate::decide::drain::PodsByNode;
use crate::decide::scheduling::SchedulingState;
use crate::model::fault::Result;

/// An API server without an index reads all pods for each node, so beyond this one list of all is cheaper.
const MOST_POD_LISTS: usize = 16;

/// A plan, a diagnosis or a set of checks. Nothing is changed during it.
struct Inspection {
    /// A list that was begun since then is recent enough.
    since: Cell<Instant>,
    pod_lists: Cell<usize>,
}

tokio::task_local! {
    static INSPECTION: Inspection;
}

/// Does read-only work, all of whose parts may use the same lists.
pub async fn shared<T>(work: impl Future<Output = T>) -> T {
    if INSPECTION.try_with(|_| ()).is_ok() {
        return work.await;
    }
    INSPECTION.scope(Inspection { since: Cell::new(Instant::now()), pod_lists: Cell::new(0) }, work).await
}

/// For work that waits for a change, and so must not see the same lists again.
pub fn expire() {
    let _ = INSPECTION.try_with(|inspection| inspection.since.set(Instant::now()));
}

/// Counts a list of one node's pods, and says whether there have been too many.
pub fn needs_all_pods() -> bool {
    let earlier = INSPECTION.try_with(|inspection| inspection.pod_lists.replace(inspection.pod_lists.get() + 1));
    earlier.is_ok_and(|earlier| earlier >= MOST_POD_LISTS)
}

#[derive(Default)]
pub struct Lists {
    pub nodes: List<Vec<Node>>,
    pub daemon_sets: List<Vec<DaemonSet>>,
    pub budgets: List<Vec<PodDisruptionBudget>>,
    pub pods: List<PodsByNode>,
    pub scheduling: List<SchedulingState>,
}

/// The latest reading, and when it was begun.
#[derive(Default)]
pub struct List<T>(tokio::sync::Mutex<Option<(Instant, Result<Arc<T>>)>>);

impl<T> List<T> {
    /// Outside `shared`, the result is never older than this call.
    pub async fn get(&self, read: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let asked = Instant::now();
        let since = INSPECTION.try_with(|inspection| inspection.since.get()).unwrap_or(asked);
        let mut latest = self.0.lock().await;
        match &*latest {
            Some((begun, Ok(list))) if *begun > since => Ok(list.clone()),
            Some((begun, Err(fault))) if *begun > asked => Err(fault.clone()),
            _ => {
                *latest = None;
                let begun = Instant::now();
                latest.insert((begun, Box::pin(read).await.map(Arc::new))).1.clone()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;
    use crate::model::fault::Fault;

    /// Gives the number of the reading that it was served from.
    async fn reading(list: &List<usize>, count: &Cell<usize>) -> usize {
        let read = async {
            count.set(count.get() + 1);
            tokio::task::yield_now().await;
            Ok(count.get())
        };
        *list.get(read).await.unwrap()
    }

    #[tokio::test]
    async fn a_run_never_sees_a_list_that_was_begun_before_it_asked() {
        let (list, count) = Default::default();
        assert_eq!(join_all((0..4).map(|_| reading(&list, &count))).await, [1, 2, 2, 2]);
        assert_eq!(reading(&list, &count).await, 3);
    }

    #[tokio::test]
    async fn an_inspection_reads_once_unless_it_waits_for_a_change() {
        let (list, count) = Default::default();
        reading(&list, &count).await;
        let inspection = async {
            let first = [reading(&list, &count).await, shared(reading(&list, &count)).await];
            expire();
            (first, reading(&list, &count).await)
        };
        assert_eq!(shared(inspection).await, ([2, 2], 3));
    }

    #[tokio::test]
    async fn a_failure_is_not_kept() {
        let (list, count): (List<usize>, _) = Default::default();
        let inspection = async {
            list.get(async { Err(Fault::new("no answer")) }).await.unwrap_err();
            reading(&list, &count).await
        };
        assert_eq!(shared(inspection).await, 1);
    }
}
