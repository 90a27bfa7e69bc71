//! What a test can put between the product and a forge's API.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde_json::json;

use crate::Gate;
use crate::http::Response;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    Down,
    RateLimited,
    RefusesToken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Open,
    /// Joining a merge queue too.
    Merge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    /// The first such request waits here, and then never takes effect.
    OnTheWay,
    /// The request has arrived, and takes effect once the gate opens.
    Before,
    /// It has taken effect, and only its answer waits.
    After,
}

#[derive(Default)]
pub struct Obstacles {
    outage: Mutex<Option<Outage>>,
    gates: Mutex<HashMap<(Effect, Moment), Gate>>,
    lost_answers: Mutex<Vec<Effect>>,
}

impl Obstacles {
    pub fn set_outage(&self, outage: Option<Outage>) {
        *self.outage.lock() = outage;
    }

    pub fn hold(&self, effect: Effect, moment: Moment) -> Gate {
        self.gates.lock().entry((effect, moment)).or_default().clone()
    }

    /// The next such request takes effect, and is answered with a 502.
    pub fn lose_answer(&self, effect: Effect) {
        self.lost_answers.lock().push(effect);
    }

    /// Gives what `serve` does, or else the answer that takes its place.
    pub(super) fn around<T>(&self, effect: Option<Effect>, serve: impl FnOnce() -> T) -> Result<T, Response> {
        let bad_gateway = || Response::new(502, "text/html", b"<html>Bad Gateway</html>".into());
        match *self.outage.lock() {
            Some(Outage::Down) => return Err(bad_gateway()),
            Some(Outage::RateLimited) => {
                return Err(Response::json(429, json!({"message": "API rate limit exceeded"})));
            }
            Some(Outage::RefusesToken) => return Err(Response::json(401, json!({"message": "Bad credentials"}))),
            None => {}
        }
        let pass = |moment| {
            let gate = effect.and_then(|effect| self.gates.lock().get(&(effect, moment)).cloned());
            gate.iter().for_each(Gate::pass);
        };
        let on_the_way = effect.and_then(|effect| self.gates.lock().remove(&(effect, Moment::OnTheWay)));
        if let Some(gate) = on_the_way {
            gate.pass();
            return Err(bad_gateway());
        }
        pass(Moment::Before);
        let served = serve();
        pass(Moment::After);
        let is_lost = self.lost_answers.lock().extract_if(.., |lost| Some(*lost) == effect).count() > 0;
        if is_lost { Err(bad_gateway()) } else { Ok(served) }
    }
}
