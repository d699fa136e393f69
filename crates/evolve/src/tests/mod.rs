mod evidence;
mod guardrails;
mod trials;
