//! Bounds how often each sender may ask one actor, so that a script or an agent in a loop cannot crowd out the rest.

use std::num::NonZeroU32;

use governor::clock::Clock;
use governor::middleware::NoOpMiddleware;
use governor::state::keyed::HashMapStateStore;
use governor::{Quota, RateLimiter};
use muster_protocol::{Code, Refusal, Who};

/// Requests a second. Ten times as many may come at once.
const USER_RATE: u32 = 25_000;
const OTHERS_RATE: u32 = 100;
/// With more senders than this, those that have been quiet are forgotten.
const REMEMBERED: usize = 256;

type Limiter<C> = RateLimiter<Who, HashMapStateStore<Who>, C, NoOpMiddleware<<C as Clock>::Instant>>;

pub(super) struct Throttle<C: Clock> {
    user: Limiter<C>,
    others: Limiter<C>,
}

impl<C: Clock + Clone> Throttle<C> {
    pub fn new(clock: C) -> Self {
        let count = |number| NonZeroU32::new(number).expect("no rate is zero");
        let quota = |rate| Quota::per_second(count(rate)).allow_burst(count(10 * rate));
        let [user, others] =
            [USER_RATE, OTHERS_RATE].map(|rate| RateLimiter::hashmap_with_clock(quota(rate), clock.clone()));
        Self { user, others }
    }

    pub fn admit(&self, who: &Who) -> Result<(), Refusal> {
        let (limiter, rate) = match who {
            // They wait for each answer, and what they report must not be lost.
            Who::Hub | Who::Runner(_) => return Ok(()),
            Who::User | Who::Machine(_) => (&self.user, USER_RATE),
            Who::Agent(_) | Who::Device(_) | Who::Reader => (&self.others, OTHERS_RATE),
        };
        if limiter.len() > REMEMBERED {
            limiter.retain_recent();
        }
        limiter.check_key(who).map_err(|_| {
            let message = format!("Too many requests: {who} may send {} at once, and then {rate} a second.", 10 * rate);
            Refusal::new(Code::TooFrequent, message, "Nothing was changed. Wait a second and send it again.")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sender_has_its_own_burst_and_rate() {
        let clock = governor::clock::FakeRelativeClock::default();
        let throttle = Throttle::new(clock.clone());
        let admitted = |who: &str, seconds_later: u64| {
            clock.advance(std::time::Duration::from_secs(seconds_later));
            let who = who.parse().unwrap();
            (0..300_000).take_while(|_| throttle.admit(&who).is_ok()).count()
        };
        assert_eq!([0, 0, 1, 3600].map(|seconds| admitted("coder-1", seconds)), [1_000, 0, 100, 1_000]);
        assert_eq!([0, 1].map(|seconds| admitted("user", seconds)), [250_000, 25_000]);
        assert_eq!(["coder-2", "reader", "runner_coder-1"].map(|who| admitted(who, 0)), [1_000, 1_000, 300_000]);
    }
}
