//! OverridePolicy and ClusterOverridePolicy.

use serde_json::Value;

use crate::placement::ClusterAffinity;
use crate::policy::PolicyStatus;
use crate::schema::{self, JSON_POINTER, api_enums, api_structs, rules};
use crate::selector::ResourceSelector;
use crate::{Object, StringMap};

pub type OverridePolicy = Object<OverrideSpec, PolicyStatus>;

api_enums! {
    #[serde(rename_all = "lowercase")]
    pub enum Operator { #[default] Add, Remove, Replace }
    #[serde(rename_all = "lowercase")]
    pub enum ListOperator { #[default] Add, Remove }
    pub enum ImageComponent { #[default] Registry, Repository, Tag }
}

api_structs! {
    /// Changes to make to templates on their way to some clusters. The templates themselves stay as they are.
    #[schemars(extend("x-kubernetes-validations" = rules(&[(
        "!has(self.overrideRules) || size(self.overrideRules) == 0 || (!has(self.targetCluster) && \
         (!has(self.overriders) || !(has(self.overriders.plaintext) || has(self.overriders.imageOverrider) || \
         has(self.overriders.commandOverrider) || has(self.overriders.argsOverrider) || \
         has(self.overriders.labelsOverrider) || has(self.overriders.annotationsOverrider) || \
         has(self.overriders.fieldOverrider))))",
        "overrideRules cannot be used together with targetCluster or overriders",
    )])))]
    pub struct OverrideSpec {
        /// The templates to change. Without selectors, all in the policy's scope; in a namespace, only of an editor's kinds.
        #[schemars(length(max = 1024))]
        pub resource_selectors: Vec<ResourceSelector>,
        /// The changes. Each rule that matches a cluster applies, in order.
        #[schemars(length(max = 256))]
        pub override_rules: Vec<OverrideRule>,
        /// Deprecated: the clusters of a single rule. Use overrideRules.
        pub target_cluster: Option<ClusterAffinity>,
        /// Deprecated: the changes of a single rule. Use overrideRules.
        pub overriders: Option<Overriders>,
    }

    /// Changes for some clusters.
    pub struct OverrideRule {
        /// The clusters to change the template for; all if unset.
        pub target_cluster: Option<ClusterAffinity>,
        /// The changes.
        pub overriders: Overriders,
    }

    /// Changes, made in this order: image, command, args, labels, annotations, field, plaintext.
    pub struct Overriders {
        /// Changes parts of container images.
        pub image_overrider: Vec<ImageOverrider>,
        /// Adds or removes words of a container's command.
        pub command_overrider: Vec<WordsOverrider>,
        /// Adds or removes words of a container's args.
        pub args_overrider: Vec<WordsOverrider>,
        /// Changes the object's own labels.
        #[schemars(length(max = 16))]
        pub labels_overrider: Vec<LabelsOverrider>,
        /// Changes the object's own annotations.
        #[schemars(length(max = 16))]
        pub annotations_overrider: Vec<AnnotationsOverrider>,
        /// Changes JSON or YAML that is held in a string.
        #[schemars(length(max = 64))]
        pub field_overrider: Vec<FieldOverrider>,
        /// Changes any field, as a JSON patch.
        pub plaintext: Vec<PlaintextOverrider>,
    }

    /// Changes one part of registry/repository:tag.
    pub struct ImageOverrider {
        /// Picks one image. Without it, every container of a built-in workload, and for Registry its init containers too.
        pub predicate: Option<ImagePredicate>,
        /// The part to change. Tag stands for the digest too.
        pub component: ImageComponent,
        /// add appends the value to the part, replace sets it, and remove drops it.
        pub operator: Operator,
        /// The text to append or set.
        pub value: Option<String>,
    }

    /// Picks one image in an object of any kind.
    pub struct ImagePredicate {
        /// A JSON pointer to it, such as /spec/template/spec/initContainers/0/image.
        #[schemars(pattern(JSON_POINTER))]
        pub path: String,
    }

    /// Changes a container's command or args.
    pub struct WordsOverrider {
        /// The container. If there is none of this name, nothing changes.
        pub container_name: String,
        /// add appends the words; remove deletes each one wherever it stands.
        pub operator: ListOperator,
        /// The words.
        pub value: Vec<String>,
    }

    /// Changes labels.
    pub struct LabelsOverrider {
        /// add sets each label, replace sets those that exist, and remove deletes them whatever their value.
        pub operator: Operator,
        /// The labels.
        #[serde_with(skip_apply)]
        #[schemars(schema_with = "schema::labels")]
        pub value: StringMap,
    }

    /// Changes annotations.
    pub struct AnnotationsOverrider {
        /// add sets each annotation, replace sets those that exist, and remove deletes them whatever their value.
        pub operator: Operator,
        /// The annotations.
        #[serde_with(skip_apply)]
        #[schemars(schema_with = "schema::annotations")]
        pub value: StringMap,
    }

    /// Changes a document that is held in a string, such as an entry of a ConfigMap.
    #[schemars(extend("x-kubernetes-validations" = rules(&[(
        "(has(self.json) && size(self.json) > 0) != (has(self.yaml) && size(self.yaml) > 0)",
        "give either json or yaml",
    )])))]
    pub struct FieldOverrider {
        /// A JSON pointer to the string.
        #[schemars(pattern(JSON_POINTER))]
        pub field_path: String,
        /// Changes to make, reading the string as JSON.
        #[schemars(length(max = 64))]
        pub json: Vec<DocumentEdit>,
        /// Changes to make, reading the string as YAML.
        #[schemars(length(max = 64))]
        pub yaml: Vec<DocumentEdit>,
    }

    /// One change within an embedded document.
    #[schemars(extend("x-kubernetes-validations" = rules(&[(
        "has(dyn(self).value) != (self.operator == 'remove')",
        "add and replace need a value; remove takes none",
    )])))]
    pub struct DocumentEdit {
        /// A JSON pointer within the document.
        #[schemars(pattern(JSON_POINTER))]
        pub sub_path: String,
        /// As for plaintext.
        pub operator: Operator,
        /// The value to add or set.
        #[serde(deserialize_with = "schema::present")]
        #[schemars(schema_with = "schema::any_json")]
        pub value: Option<Value>,
    }

    /// One step of a JSON patch.
    pub struct PlaintextOverrider {
        /// A JSON pointer, such as /spec/replicas. Write ~1 for a slash in a key. Negative indexes count from the end.
        #[schemars(pattern(JSON_POINTER))]
        pub path: String,
        /// add sets a key or inserts into a list (- appends); replace and remove need the path to exist.
        pub operator: Operator,
        /// The value to add or set.
        #[serde(deserialize_with = "schema::present")]
        #[schemars(schema_with = "schema::any_json")]
        pub value: Option<Value>,
    }
}

impl OverrideSpec {
    /// The rules in order, whichever form they are written in.
    pub fn rules(&self) -> impl Iterator<Item = (Option<&ClusterAffinity>, &Overriders)> {
        let single = self.overriders.as_ref().filter(|_| self.override_rules.is_empty());
        let listed = self.override_rules.iter().map(|rule| (rule.target_cluster.as_ref(), &rule.overriders));
        listed.chain(single.map(|overriders| (self.target_cluster.as_ref(), overriders)))
    }
}
