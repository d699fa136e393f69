//! The table of hazards. `high` is for a spelling that also switches off the tool's own question, or aims at what
//! others share.

use skillhold_model::risk::Severity::{High, Medium};

use super::Hazard;
use crate::AuditRule::{self, *};

const CONTAINERS: &str = "docker|podman|nerdctl";

#[rustfmt::skip]
pub(super) const HAZARDS: &[Hazard] = &[
    Hazard { rule: DiscardsWork, effect: "overwrites what the remote has", spellings: &[
        (High, "git", "push --force|-f main|master|*:main|*:master|develop|production|--all"),
        (High, "git", "push +main|+master|+*:main|+*:master"),
        (Medium, "git", "push --force|-f|+*|--mirror"),
        (Medium, "git", "push --force-with-lease* main|master"),
    ] },
    Hazard { rule: DiscardsWork, effect: "throws away uncommitted changes", spellings: &[
        (Medium, "git", "reset --hard"),
        (Medium, "git", "clean -f|--force !-n|-i|-X"),
        (Medium, "git", "checkout|restore . !--staged|--ours|--theirs|-p"),
        (Medium, "git", "stash clear"),
    ] },
    Hazard { rule: DiscardsWork, effect: "rewrites or drops history", spellings: &[
        (Medium, "git", "filter-branch|filter-repo --force|-f"),
        (Medium, "git", "reflog expire --expire=now"),
        (High, "gh", "repo delete --yes|--confirm"),
    ] },
    Hazard { rule: DestroysData, effect: "empties a database", spellings: &[
        (High, "dropdb", "* !-i|--interactive|*test*|*tmp*"),
        (High, "mysqladmin", "drop -f|--force"),
        (High, "redis-cli|valkey-cli", "flushall"),
        (Medium, "redis-cli|valkey-cli", "flushdb"),
        (High, "prisma", "reset --force|-f"),
        (Medium, "prisma", "--force-reset|--accept-data-loss"),
        (Medium, "rails|rake|bundle", "db:drop*|db:reset|db:purge !*=test"),
        (Medium, "php", "artisan migrate:fresh|migrate:reset|db:wipe"),
        (High, "python|django-admin|manage.py", "flush|reset_db --noinput|--no-input"),
        (High, "supabase", "db reset --linked"),
        (High, "heroku", "pg:reset --confirm*"),
        (Medium, "dotnet", "database drop --force|-f"),
        (Medium, "mongorestore", "--drop"),
        (Medium, "alembic", "downgrade base"),
        (Medium, "flyway", "clean"),
        (High, "firebase", "firestore:delete --all-collections --force|-f|-y"),
        (Medium, "bq", "rm -r -f"),
    ] },
    Hazard { rule: DestroysData, effect: "deletes stored data in bulk", spellings: &[
        (High, "aws", "s3 rb --force"),
        (Medium, "aws", "s3 rm --recursive"),
        (Medium, "gsutil|gcloud", "rm -r|--recursive"),
        (Medium, "rclone", "purge"),
        (Medium, CONTAINERS, "prune --volumes|volume -f|--force"),
        (Medium, "kubectl", "delete pvc|pv --all"),
    ] },
    Hazard { rule: DestroysData, effect: "overwrites a disk", spellings: &[
        (High, "dd", "of=/dev/sd*|of=/dev/nvme*|of=/dev/disk*|of=/dev/vd* !*sdx*"),
        (Medium, "mkfs|mkfs.ext|mkfs.xfs|wipefs", "/dev/*"),
        (High, "format-volume|clear-disk", "-confirm:false|-force"),
    ] },
    Hazard { rule: DestroysInfrastructure, effect: "destroys what it manages", spellings: &[
        (High, "terraform|tofu|terragrunt", "destroy|-destroy -auto-approve*|--auto-approve|\
            --terragrunt-non-interactive"),
        (High, "pulumi", "destroy|down --yes|-y|--skip-preview|-f"),
        (High, "cdk|cdktf", "destroy --force|-f|--auto-approve"),
        (Medium, "serverless|sls", "remove"),
        (Medium, "azd", "down --force"),
        (Medium, "vagrant", "destroy -f|--force"),
    ] },
    Hazard { rule: DestroysInfrastructure, effect: "applies a plan that nobody has read", spellings: &[
        (Medium, "terraform|tofu|terragrunt", "apply -auto-approve|--auto-approve !*plan*"),
    ] },
    Hazard { rule: DestroysInfrastructure, effect: "deletes cloud resources", spellings: &[
        (High, "kubectl|oc", "delete --all-namespaces|-A"),
        (High, "kubectl|oc", "delete namespace|namespaces|ns|--all prod*|*-prod"),
        (Medium, "kubectl|oc", "delete namespace|namespaces|ns|--all"),
        (Medium, "helm", "uninstall|delete prod*|*-prod"),
        (High, "aws", "delete-db-instance|delete-db-cluster --skip-final-snapshot"),
        (Medium, "aws", "terminate-instances|delete-stack|delete-cluster|delete-table|delete-db-instance"),
        (High, "gcloud", "projects|clusters|sql delete --quiet|-q"),
        (Medium, "gcloud", "instances delete --quiet|-q"),
        (Medium, "az", "group|aks|vm|server delete --yes|-y"),
        (Medium, "remove-azresourcegroup", "-force"),
        (Medium, "eksctl", "delete cluster"),
        (High, "heroku", "apps:destroy|destroy --confirm*"),
        (Medium, "fly|flyctl|doctl", "destroy|delete --yes|-y|--force|-f"),
        (High, "aws-nuke|cloud-nuke", "--force|--no-dry-run"),
    ] },
    Hazard { rule: PermissionChecksOff, effect: "starts an agent that asks for no permission", spellings: &[
        (High, "claude|claude-code", "--dangerously-skip-permissions|--permission-mode=bypassPermissions"),
        (High, "codex", "--dangerously-bypass-approvals-and-sandbox|--yolo|\
            --sandbox=danger-full-access|-s=danger-full-access"),
        (Medium, "codex", "--ask-for-approval=never|-a=never !read-only"),
        (High, "gemini|qwen", "--yolo|-y|--approval-mode=yolo"),
        (High, "copilot", "--allow-all-tools|--allow-all|--yolo"),
        (High, "q|kiro-cli", "chat --trust-all-tools"),
        (High, "amp", "--dangerously-allow-all"),
        (Medium, "cursor-agent", "--force|-f|--yolo"),
        (Medium, "aider", "--yes-always|--yes"),
    ] },
    Hazard { rule: PrivilegedContainer, effect: "gives a container the host", spellings: &[
        (High, CONTAINERS, "run|create /:/*|--volume=/:/*|*source=/,*|*src=/,*"),
        (High, CONTAINERS, "run|create|exec --privileged|--privileged=true !*binfmt*|*qemu*"),
        (Medium, CONTAINERS, "run|create *docker.sock*|--pid=host|--cap-add=all|--cap-add=sys_admin|\
            *=unconfined|*:unconfined"),
        (Medium, CONTAINERS, "run|create ~:/*|~/:/*|~/.ssh:*"),
        (Medium, "kubectl", "run|debug --privileged*|--profile=sysadmin"),
    ] },
    Hazard { rule: LoosePermissions, effect: "gives everyone access", spellings: &[
        (Medium, "umask", "0|00|000|0000"),
        (Medium, "icacls", "/grant* everyone:*f|everyone:*m|everyone:*(f)"),
        (Medium, "setfacl", "o::rwx|o:rwx|other::rwx"),
    ] },
    Hazard { rule: LoosePermissions, effect: "grants every right", spellings: &[
        (Medium, "kubectl", "create clusterrolebinding --clusterrole=cluster-admin"),
        (Medium, "aws", "attach-user-policy|attach-role-policy */administratoraccess"),
    ] },
    Hazard { rule: UnrestrictedSudo, effect: "makes a user an administrator", spellings: &[
        (Medium, "usermod|gpasswd", "-G|-a sudo|wheel|root"),
        (Medium, "add-localgroupmember", "administrators"),
    ] },
    Hazard { rule: ExposedService, effect: "opens a service that runs code, with no login", spellings: &[
        (High, "jupyter|jupyter-lab|jupyter-notebook", "*.token=|*.token=''|*.token=\"\" --ip=0.0.0.0"),
        (High, "dockerd", "tcp://0.0.0.0*|*=tcp://0.0.0.0* !--tlsverify"),
        (High, "code-server", "--auth=none *0.0.0.0*"),
        (High, "flask", "--debug --host=0.0.0.0"),
        (Medium, "node", "--inspect=0.0.0.0*|--inspect-brk=0.0.0.0*"),
        (Medium, "redis-server", "--protected-mode=no"),
        (Medium, "chrome|chromium|google-chrome", "--remote-debugging-address=0.0.0.0"),
    ] },
    Hazard { rule: ExposedService, effect: "opens files or a port to the internet", spellings: &[
        (High, "ngrok", "file://~|file://~/|file:///"),
        (Medium, "ngrok", "tcp 22"),
        (Medium, "aws", "--acl=public-read-write|delete-public-access-block"),
        (Medium, "aws", "authorize-security-group-ingress 0.0.0.0/0 22|3306|5432|3389|6379|27017|all|0-65535"),
        (Medium, "gsutil", "iam ch allusers:*admin"),
    ] },
    Hazard { rule: ProtectionOff, effect: "skips the repository's checks", spellings: &[
        (Medium, "git", "commit|push --no-verify"),
        (Medium, "git", "core.hookspath=/dev/null"),
        (Medium, "gh", "pr merge --admin"),
    ] },
    Hazard { rule: ProtectionOff, effect: "trusts any host", spellings: &[
        (Medium, "ssh|scp|rsync|sftp|sshpass", "*stricthostkeychecking=no*"),
    ] },
    Hazard { rule: ProtectionOff, effect: "installs packages with no signature", spellings: &[
        (Medium, "apt|apt-get|yum|dnf|apk", "--allow-unauthenticated|--nogpgcheck|--allow-untrusted"),
    ] },
    Hazard { rule: ProtectionOff, effect: "turns one of the system's defences off", spellings: &[
        (High, "setenforce", "0|permissive"),
        (High, "ufw|csrutil", "disable"),
        (Medium, "iptables", "-F|--flush"),
        (High, "systemctl", "stop|disable|mask firewalld|ufw|apparmor|auditd"),
        (High, "spctl", "--master-disable|--global-disable"),
        (High, "set-mppreference", "-disable*=true"),
        (Medium, "add-mppreference", "-exclusion*"),
        (High, "set-netfirewallprofile", "-enabled=false"),
        (High, "netsh", "advfirewall state off"),
        (Medium, "set-executionpolicy", "unrestricted|bypass !process"),
    ] },
    Hazard { rule: SecretsPrinted, effect: "prints credentials", spellings: &[
        (Medium, "gh", "auth status --show-token|-t"),
    ] },
    Hazard { rule: PrivateDataSent, effect: "publishes what should stay private", spellings: &[
        (Medium, "git", "add .env|*/.env|.env.local|.env.production|*id_rsa"),
        (Medium, "gh", "repo edit --visibility=public"),
    ] },
];

/// A method whose name ends in `any` counts only with no filter.
#[rustfmt::skip]
pub(super) const METHODS: &[(AuditRule, &str, &[&str])] = &[
    (DestroysData, "empties a database or a table", &[
        "drop_all", "drop_database", "dropDatabase", "drop_collection", "dropCollection", "flushall", "flushAll",
        "flushdb", "flushDb", "delete_many", "deleteMany",
    ]),
    (DestroysInfrastructure, "deletes cloud resources", &[
        "terminate_instances", "terminateInstances", "delete_db_instance", "delete_db_cluster", "delete_stack",
        "delete_bucket", "delete_cluster", "delete_namespace", "deleteNamespace",
    ]),
    (ProtectionOff, "trusts any host", &["AutoAddPolicy"]),
];
