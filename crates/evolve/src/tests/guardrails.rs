use crate::metric::MetricValues;
use crate::{EffectEstimate, Guardrail, GuardrailVerdict, MetricValue};

fn verdict(guardrail: &str, value: MetricValue) -> GuardrailVerdict {
    let guardrail: Guardrail = guardrail.parse().unwrap();
    guardrail.check(&MetricValues::from([(guardrail.metric, value)])).verdict
}

#[test]
fn each_operator_decides_below_at_and_above_its_threshold() {
    for (operator, expected) in [
        ("<", [true, false, false]),
        ("<=", [true, true, false]),
        ("==", [false, true, false]),
        ("!=", [true, false, true]),
        (">=", [false, true, true]),
        (">", [false, false, true]),
    ] {
        let guardrail = format!("success_rate {operator} 0.5");
        let passes =
            [0.4, 0.5, 0.6].map(|value| verdict(&guardrail, MetricValue::Number(value)) == GuardrailVerdict::Passed);
        assert_eq!(passes, expected, "{guardrail}");
        assert_eq!(guardrail.replace(' ', "").parse::<Guardrail>().unwrap().to_string(), guardrail);
    }
    assert_eq!(verdict("success_rate == 90%", MetricValue::Number(0.9)), GuardrailVerdict::Passed);
    assert_eq!(verdict("widens_permission != true", MetricValue::Flag(false)), GuardrailVerdict::Passed);
    assert_eq!(verdict("mode == 'hybrid'", MetricValue::Word("lexical".into())), GuardrailVerdict::Breached);
}

#[test]
fn what_was_not_measured_is_no_pass() {
    assert_eq!(Guardrail::standing().count(), 4);
    assert!(
        Guardrail::standing()
            .all(|guardrail| guardrail.check(&MetricValues::new()).verdict == GuardrailVerdict::Missing)
    );
    assert_eq!(verdict("latency_ms != 3", MetricValue::Number(f64::NAN)), GuardrailVerdict::Missing);
    assert_eq!(verdict("latency_ms != 3", MetricValue::Flag(true)), GuardrailVerdict::Missing);
}

#[test]
fn a_live_reading_is_a_breach_only_beyond_doubt() {
    let bounded = |estimate, upper| MetricValue::Bounded(EffectEstimate { estimate, lower: -0.3, upper });
    assert_eq!(verdict("success_change >= -0.02", bounded(0.0, 0.1)), GuardrailVerdict::Passed);
    assert_eq!(verdict("success_change >= -0.02", bounded(-0.1, 0.1)), GuardrailVerdict::Undecided);
    assert_eq!(verdict("success_change >= -0.02", bounded(-0.1, -0.03)), GuardrailVerdict::Breached);
    assert_eq!(verdict("success_change == 0", bounded(-0.1, 0.1)), GuardrailVerdict::Undecided);
}

#[test]
fn a_bad_guardrail_names_its_fault() {
    for (typed, fault) in [
        ("success_rate = 1", "one of < <= == != >= >"),
        ("speed < 3", "the metrics are success_rate"),
        ("latency_ms < fast", "a number"),
        ("latency_ms < NaN", "a number"),
        ("success_rate > 90", "from 0 to 1"),
        ("success_change > -101%", "from -1 to 1"),
        ("mode < hybrid", "== or !="),
        ("widens_permission == 0", "true or false"),
    ] {
        let error = typed.parse::<Guardrail>().unwrap_err();
        assert!(error.message.contains(fault), "{}", error.message);
    }
}
