//! Lets the journal hold only the fields of a record that changed.

pub trait Fields {
    type Field;

    fn changes_since(self, before: &Self) -> Vec<Self::Field>;
    fn set(&mut self, field: Self::Field);
}

/// Makes an enum with a variant for each field of a struct. Leaving a field out does not compile.
///
/// The field names are the journal's format: add to them, and never rename one.
macro_rules! fields {
    ($field_enum:ident; $(#[$doc:meta])* pub struct $record:ident { $($(#[$note:meta])* pub $name:ident: $type:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $record {
            $($(#[$note])* pub $name: $type,)+
        }

        fields!($field_enum of $record { $($name: $type,)+ });
    };
    ($field_enum:ident of $record:ident { $($name:ident: $type:ty,)+ }) => {
        #[allow(non_camel_case_types, clippy::large_enum_variant)]
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        pub enum $field_enum {
            $($name($type),)+
        }

        impl $crate::state::Fields for $record {
            type Field = $field_enum;

            fn changes_since(self, before: &Self) -> Vec<$field_enum> {
                let Self { $($name),+ } = self;
                let mut changes = Vec::new();
                $(if $name != before.$name {
                    changes.push($field_enum::$name($name));
                })+
                changes
            }

            fn set(&mut self, field: $field_enum) {
                match field {
                    $($field_enum::$name(value) => self.$name = value,)+
                }
            }
        }
    };
}
pub(super) use fields;
