//! A custom kind whose versions have different fields.

use anyhow::Result;
use eskadra_e2e::Case;
use eskadra_testbed::converter::Converter;

pub async fn a_webhook_converts_for_the_member_that_needs_it(case: &mut Case<'_>) -> Result<()> {
    let converter = Converter::start(case.fleet).await?;
    let steps = "
        - {apply: {crd/widgets.$NS.example.com: {}}, in: [hub, member1]}
        - {apply: {crd/widgets.$NS.example.com: {spec.versions.0.name: v2}}, in: member3}
        - apply:
            interpreter/$NS:
              lua.replicaResource.luaScript: function GetReplicas(w) return w.spec.size or w.spec.count end
              lua.replicaRevision.luaScript: function ReviseReplica(w, n) w.spec[w.spec.size and 'size' or 'count'] = n return w end
            policy/main: {select: widget/one, weights: {member1: 1, member3: 1}}
            widget/one: {spec.size: 6}
        - {expect: {widget/one: {spec.size: 6, uid: {$save: UID}}}, in: member1, within: 90}
        - apply:
            crd/widgets.$NS.example.com:
              spec.conversion: CONVERSION
              spec.versions:
              - &version {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
              - {<<: *version, name: v2, storage: false}
        - {expect: {newwidget/one: {spec: {count: 3, size: null}}}, in: member3, within: 90}
        - patch: {widget/one: {spec.size: 8}}
        - {expect: {newwidget/one: {spec.count: 4}}, in: member3}
        - {expect: {widget/one: {spec: {size: 4, count: null}, uid: $UID}}, in: member1}
        - expect: {binding/one-widget: {spec.resource.apiVersion: $NS.example.com/v1, conditions: {FullyApplied: true}}}
        - delete: widget/one
        - {expect: {newwidget/one: absent}, in: member3}";
    case.play(&steps.replace("CONVERSION", &converter.conversion.to_string())).await
}
