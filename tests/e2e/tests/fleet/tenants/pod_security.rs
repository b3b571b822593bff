//! Our reading of the Pod Security Standards, beside an API server's.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_interpreter::pod_security::Level;
use serde_json::{Value, json};

/// Each is a change of a pod that meets every level: a field of its spec, or of its container.
const CHANGES: &str = "
- {}
- pod: {hostNetwork: true}
- pod: {hostPID: true}
- pod: {hostIPC: true}
- pod: {volumes: [{name: a, hostPath: {path: /}}]}
- pod: {volumes: [{name: a, nfs: {server: s, path: /}}]}
- pod: {volumes: [{name: a, emptyDir: {}}, {name: b, secret: {secretName: b}}, {name: c, csi: {driver: example.com}}]}
- pod: {initContainers: [{name: first, image: app}]}
- podContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}
- podContext: {sysctls: [{name: net.ipv4.tcp_keepalive_time, value: '1'}, {name: net.ipv4.tcp_rmem, value: '1'}]}
- podContext: {runAsUser: 0}
- podContext: {runAsNonRoot: false}
- podContext: {runAsNonRoot: null}
- {podContext: {runAsNonRoot: null}, context: {runAsNonRoot: true}}
- {podContext: {runAsNonRoot: false}, context: {runAsNonRoot: true}}
- podContext: {seccompProfile: null}
- podContext: {seccompProfile: {type: Unconfined}}
- podContext: {seLinuxOptions: {type: spc_t}}
- podContext: {seLinuxOptions: {type: container_engine_t, level: s0}}
- podContext: {appArmorProfile: {type: Unconfined}}
- context: {privileged: true, allowPrivilegeEscalation: true}
- context: {allowPrivilegeEscalation: null}
- context: {capabilities: {add: [SYS_PTRACE], drop: [ALL]}}
- context: {capabilities: {add: [CHOWN], drop: [ALL]}}
- context: {capabilities: {add: [NET_BIND_SERVICE], drop: [ALL]}}
- context: {capabilities: {drop: [CHOWN]}}
- context: {seLinuxOptions: {user: system_u}}
- context: {seccompProfile: {type: Localhost, localhostProfile: p}}
- context: {runAsUser: 0}
- {pod: {hostUsers: false}, context: {procMount: Unmasked}}
- container: {ports: [{containerPort: 80, hostPort: 80}]}
- container: {ports: [{containerPort: 80}]}
- container: {livenessProbe: {tcpSocket: {host: example.test, port: 80}}}
- container: {lifecycle: {preStop: {httpGet: {host: example.test, port: 80}}}}
- metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/app: unconfined}}
- metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/app: localhost/p}}
";

fn pod_with(change: &Value) -> Value {
    let changed = |mut base: Value, part: &str| {
        change[part].as_object().into_iter().flatten().for_each(|(key, value)| base[key] = value.clone());
        base
    };
    let context = changed(json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}), "context");
    let container = changed(json!({"name": "app", "image": "app", "securityContext": context}), "container");
    let context = changed(json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}), "podContext");
    let spec = changed(json!({"containers": [container], "securityContext": context}), "pod");
    json!({"metadata": changed(json!({"name": "app"}), "metadata"), "spec": spec})
}

pub async fn a_server_forbids_the_same_pods(case: &mut Case<'_>) -> Result<()> {
    let mut differences = Vec::new();
    for level in [Level::Baseline, Level::Restricted] {
        let name = level.name();
        let labels =
            format!("pod-security.kubernetes.io/enforce: {name}, namespace.karmada.io/skip-auto-propagation: 'true'");
        case.play(&format!("- apply: {{namespace/$NS-{name}: {{labels: {{{labels}}}}}}}")).await?;
        let path = format!("/api/v1/namespaces/{}-{name}/pods?dryRun=All", case.namespace);
        for change in serde_yaml::from_str::<Vec<Value>>(CHANGES)? {
            let pod = pod_with(&change);
            let refusal = case.kube("hub").post(&path, &pod).await.err().map(|error| error.to_string());
            ensure!(refusal.as_ref().is_none_or(|said| said.contains("violates PodSecurity")), "{change}: {refusal:?}");
            if refusal.is_none() != level.violations(&pod).is_empty() {
                differences.push(format!("{name}: {change}: {refusal:?}"));
            }
        }
    }
    ensure!(differences.is_empty(), "{differences:#?}");
    Ok(())
}
