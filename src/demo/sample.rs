//! Chooses tokens from rows of log-probabilities.

/// Tokens under e^-16 times as likely as the best are dropped, which spares sorting the whole vocabulary.
const NEGLIGIBLE: f32 = -16.0;

pub(super) struct Sampler {
    temperature: f32,
    top_p: f32,
    random: fastrand::Rng,
}

impl Sampler {
    pub(super) fn new(temperature: f32, top_p: f32, seed: Option<i64>) -> Self {
        let random = seed.map_or_else(fastrand::Rng::new, |seed| fastrand::Rng::with_seed(seed.cast_unsigned()));
        Self { temperature, top_p, random }
    }

    /// `None` only when the row holds no finite number.
    pub(super) fn choose(&mut self, logprobs: &[f32]) -> Option<u32> {
        let (best, best_logprob) = *likeliest(logprobs, 1).first()?;
        if self.temperature == 0.0 {
            return Some(best);
        }
        let scaled = logprobs.iter().map(|logprob| (logprob - best_logprob) / self.temperature);
        let mut weights: Vec<(u32, f32)> =
            (0..).zip(scaled).filter(|&(_, log)| log > NEGLIGIBLE).map(|(token, log)| (token, log.exp())).collect();
        weights.sort_by(|a, b| b.1.total_cmp(&a.1));

        let mut total = 0.0;
        for (_, weight) in &mut weights {
            total += *weight;
            *weight = total;
        }
        let reaching = |mass: f32| weights.iter().find(|&&(_, cumulative)| cumulative >= mass);
        let &(_, nucleus) = reaching(self.top_p * total)?;
        reaching(self.random.f32() * nucleus).map(|&(token, _)| token)
    }
}

/// The `count` likeliest tokens, best first.
pub(super) fn likeliest(logprobs: &[f32], count: usize) -> Vec<(u32, f32)> {
    let mut best: Vec<(u32, f32)> = Vec::with_capacity(count + 1);
    let mut bar = f32::NEG_INFINITY;
    for (token, &logprob) in (0..).zip(logprobs) {
        if logprob > bar {
            best.insert(best.partition_point(|&(_, other)| other >= logprob), (token, logprob));
            if best.len() > count {
                best.pop();
                bar = best.last().map_or(f32::INFINITY, |&(_, last)| last);
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_in_proportion_within_the_nucleus() {
        let logprobs = [0.1f32, 0.6, 0.3].map(f32::ln);
        let mut sampler = Sampler::new(1.0, 0.8, Some(7));
        let mut counts = [0; 3];
        for _ in 0..3000 {
            counts[sampler.choose(&logprobs).unwrap() as usize] += 1;
        }
        assert!(counts[0] == 0 && (1900..2100).contains(&counts[1]), "{counts:?}");
        assert_eq!(likeliest(&logprobs, 2), [(1, logprobs[1]), (2, logprobs[2])]);
        assert_eq!(sampler.choose(&[f32::NAN]), None);
    }
}
