//! `network.connect`, decided and logged for each address that a running script reaches for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, OnceLock, PoisonError};

use skillhold_model::RelPath;
use skillhold_permit::log::RequestDetail;
use skillhold_permit::{Decision, Permission, PermissionKind, PermissionScope};
use skillhold_sandbox::{Address, ConnectPolicy, Upstream};

use crate::context::{Context, PolicyGate};
use crate::permits::Claims;

/// A script that tries more addresses is scanning, and must not fill the log. The rest are refused.
const MOST_ADDRESSES: usize = 1000;
const WEB_PORTS: [u16; 2] = [80, 443];

#[derive(Debug)]
pub(super) struct NetworkGate {
    gate: PolicyGate,
    claims: Claims,
    script: RelPath,
    upstream: Option<Upstream>,
    /// The last word on each address.
    seen: Mutex<BTreeMap<Permission, Decision>>,
    /// Why a connection was refused that the policy may have allowed.
    pub trouble: OnceLock<String>,
}

pub(super) fn connection(host: &str, port: Option<u16>) -> Permission {
    Permission::new(PermissionKind::NetworkConnect, PermissionScope::Host(host.to_owned(), port))
}

impl NetworkGate {
    pub(super) fn new(cx: &Context<'_>, claims: &Claims, script: &RelPath) -> Self {
        let upstream = Upstream::of(&cx.settings.environment.0);
        Self {
            gate: cx.gate().clone(),
            claims: claims.clone(),
            script: script.clone(),
            upstream,
            seen: Mutex::default(),
            trouble: OnceLock::new(),
        }
    }

    fn decide(&self, permission: &Permission) -> Decision {
        // The script has the terminal by now, and could fake a question or its answer.
        self.gate
            .decide_with(permission, &self.claims.subject, &self.claims.grants)
            .answered(false, "nobody is asked once a script runs")
    }

    pub(super) fn turned_away(&self) -> Vec<(Permission, Decision)> {
        let seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone();
        seen.into_iter().filter(|(_, decision)| !decision.allows()).collect()
    }
}

impl ConnectPolicy for NetworkGate {
    fn admits(&self, address: &Address) -> bool {
        let permission = connection(&address.host, Some(address.port));
        let decision = self.decide(&permission);
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if seen.get(&permission) == Some(&decision) {
            return decision.allows();
        }
        let detail = RequestDetail { script: Some((self.script.as_str(), &[])), change: None };
        let entry = self.gate.entry(&permission, &self.claims.subject, &decision, detail);
        let logged = match seen.len() {
            ..MOST_ADDRESSES => self.gate.log(entry.as_slice()).map_err(|error| error.to_string()),
            _ => Err(format!("the script has tried {MOST_ADDRESSES} addresses")),
        };
        let is_logged =
            logged.map_err(|cause| self.trouble.set(format!("{address} was refused, since {cause}"))).is_ok();
        let is_allowed = is_logged && decision.allows();
        seen.extend(is_logged.then_some((permission, decision)));
        is_allowed
    }

    fn forbids(&self, address: &Address) -> bool {
        self.decide(&connection(&address.host, Some(address.port))).is_final
    }

    fn expected(&self) -> BTreeSet<Address> {
        let hosts =
            self.claims.allowed(PermissionKind::NetworkConnect).filter_map(|permission| match &permission.scope {
                Some(PermissionScope::Host(host, port)) if !host.contains('*') => {
                    Some((host, port.map_or(WEB_PORTS, |port| [port; 2])))
                }
                _ => None,
            });
        hosts.flat_map(|(host, ports)| ports.map(|port| Address { host: host.clone(), port })).collect()
    }

    fn opens_every_port(&self, host: &str) -> bool {
        self.decide(&connection(host, None)).allows()
    }

    fn upstream(&self) -> Option<&Upstream> {
        self.upstream.as_ref()
    }
}
