schema_version: 1
bundle_id: bundle.on-call
book:
  title: On Call in a Small Team
  language: en

entry:
  name: on-call
  description: &description >-
    Methods for being on call in a small team. Use when the user is paged, has an outage, must tell customers about one,
    hands over a shift, writes a postmortem or a runbook, or has too many alerts.
  core_principles:
    - What customers cannot do matters more than any graph.
    - Stop the harm first, and explain it afterwards.
  out_of_scope:
    - Security incidents and leaks of data.
    - Choosing or setting up a monitoring product.
  stop_conditions:
    - A step would destroy data. Ask the user first.

router_entry:
  name: on-call
  description: *description

# The router and two more. Each entry point costs context in every request.
promotion_budget: 3

capabilities:
  - capability_id: cap.on-call.triage-a-page
    revision: 1
    status: active
    slug: triage-a-page
    title: "Triage a page: who is hurt, and how badly"
    importance: critical
    importance_rationale: 2 of the other 6 lead to it, and the router finds it for 3 of 3 tests
    one_liner: Rank an outage by what customers cannot do, not by how the graph looks
    intents:
      - decide how severe an incident is
      - respond to a page or an alert that just fired
      - decide whether to wake someone up
    keywords: [pager, severity, outage, escalate, impact]
    also_read: [roll-back-first, status-update]
    card: cards/triage-a-page.md
    source_evidence:
      - source_id: handbook
        version_id: v1
        location: When the pager rings
        chunk_ids: [c-8c0103fd92]

  - capability_id: cap.on-call.roll-back-first
    revision: 1
    status: active
    slug: roll-back-first
    title: Roll back first
    importance: critical
    importance_rationale: 1 of the other 6 lead to it, and the router finds it for 3 of 3 tests
    one_liner: Take the last change back before you look for the cause
    intents:
      - stop errors that began after a deploy
      - choose between reverting a release and debugging it
    keywords: [rollback, revert, deploy, release, feature flag, mitigate]
    also_read: [status-update]
    card: cards/roll-back-first.md
    source_evidence:
      - source_id: handbook
        version_id: v1
        location: Stop the harm first
        chunk_ids: [c-7ca0c2282c]

  - capability_id: cap.on-call.status-update
    revision: 1
    status: active
    slug: status-update
    title: Write a status update
    importance: high
    importance_rationale: 2 of the other 6 lead to it, and the router finds it for 2 of 3 tests
    one_liner: Say what customers see, what they can do, and when they will hear next
    intents:
      - tell customers about an outage
      - write a message for the status page
    keywords: [status page, announcement, customers, communication, downtime]
    card: cards/status-update.md
    source_evidence:
      - source_id: handbook
        version_id: v1
        location: Telling people
        chunk_ids: [c-27d84bb80e]

  - capability_id: cap.on-call.hand-over-a-shift
    revision: 1
    status: active
    slug: hand-over-a-shift
    title: Hand over a shift
    importance: medium
    importance_rationale: 1 of the other 6 lead to it, and the router finds it for 3 of 3 tests
    one_liner: A shift ends when the next person can say what is open
    intents:
      - pass the on-call duty to the next person
      - write handover notes at the end of a rotation
    keywords: [handover, handoff, shift, rotation, silenced alerts]
    also_read: [prune-alerts]
    card: cards/hand-over-a-shift.md
    source_evidence:
      - source_id: handbook
        version_id: v1
        location: Handing over
        chunk_ids: [c-47c3d3bca1]

  - capability_id: cap.on-call.incident-review
    revision: 1
    status: active
    slug: incident-review
    title: Review an incident without blame
    importance: high
    importance_rationale: 0 of the other 6 lead to it, and the router finds it for 3 of 3 tests
    one_liner: Ask what made the wrong action look right, and end with three actions at most
    intents:
      - write a postmortem
      - learn from an outage or a mistake without blaming anyone
    keywords: [postmortem, retrospective, blameless, root cause, action items]
    also_read: [write-a-runbook]
    card: cards/incident-review.md
    frontmatter:
      description: >-
        Leads a blameless review of an incident, from its timeline to at most three actions. Use when the user writes a
        postmortem, or wants to learn from an outage or a mistake.
      tags: [incidents, learning]
    source_evidence:
      - source_id: handbook
        version_id: v1
        location: Learning from it
        chunk_ids: [c-67c03a6943]
    promotion:
      destination: promoted  # People ask for it when nobody is on call.
      gate:
        independent_intent: true
        independent_contract: true
        independent_run: true
        independent_reuse: true
        independent_eval: true

  - capability_id: cap.on-call.prune-alerts
    revision: 1
    status: active
    slug: prune-alerts
    title: Prune the alerts
    importance: medium
    importance_rationale: 1 of the other 6 lead to it, and the router finds it for 3 of 3 tests
    one_liner: Keep a page only if a person must act on it before morning
    intents:
      - cut down noisy alerts and false alarms
      - decide which alerts should page at all
    keywords: [alert fatigue, noise, false alarm, monitoring]
    also_read: [write-a-runbook]
    card: cards/prune-alerts.md
    source_evidence:
      - source_id: handbook
        version_id: v1
        location: Keeping the pager quiet
        chunk_ids: [c-3bbb8d9bf3]

  - capability_id: cap.on-call.write-a-runbook
    revision: 1
    status: active
    slug: write-a-runbook
    title: Write a runbook for a tired reader
    importance: medium
    importance_rationale: 3 of the other 6 lead to it, and the router finds it for 3 of 3 tests
    one_liner: Give each step one command, the output that means it worked, and a way back
    intents:
      - document an operational procedure step by step
      - test whether a runbook works
    keywords: [runbook, playbook, procedure, failover, rehearsal]
    card: cards/write-a-runbook.md
    source_evidence:
      - source_id: handbook
        version_id: v1
        location: Writing it down for the next person
        chunk_ids: [c-ba1bc8c828]
    promotion:
      destination: promoted  # People ask for it when nobody is on call.
      gate:
        independent_intent: true
        independent_contract: true
        independent_run: true
        independent_reuse: true
        independent_eval: true
