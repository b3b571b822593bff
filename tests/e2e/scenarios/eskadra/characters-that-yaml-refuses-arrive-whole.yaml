about: A member reads an apply as YAML, which folds or refuses some characters unless they are escaped.
steps:
- apply:
    policy/main: {select: configmap, clusters: [member1, member3]}
    configmap/text:
- patch:
    configmap/text: &text {data.text: "a\x7F b\x85 c\x9B d\u2028 e\u2029 f\uFEFF g\uFFFF"}
- {expect: {configmap/text: *text}, in: [member1, member3]}
