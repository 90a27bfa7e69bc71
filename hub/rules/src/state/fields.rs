//! Lets the journal hold only the fields of a record that changed.

pub trait Fields {
    type Field;

    fn changes_since(self, before: &Self) -> Vec<Self::Field>;
    fn set(&mut self, field: Self::Field);
}

/// Makes an enum with a variant for each field of a struct. Leaving a field out does not compile. Of the structs under
/// `nested`, too, only the fields that changed are kept.
///
/// The field names are the journal's format, so renaming one takes a migration.
macro_rules! fields {
    ($field_enum:ident; $(#[$doc:meta])* pub struct $record:ident { $($(#[$note:meta])* pub $name:ident: $type:ty,)+ }
     $(nested { $(pub $part:ident: $part_type:ty,)+ })?) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $record {
            $($(#[$note])* pub $name: $type,)+
            $($(pub $part: $part_type,)+)?
        }

        fields!($field_enum of $record { $($name: $type,)+ } $($($part: $part_type,)+)?);
    };
    ($field_enum:ident of $record:ident { $($name:ident: $type:ty,)+ } $($part:ident: $part_type:ty,)*) => {
        #[allow(non_camel_case_types, clippy::large_enum_variant)]
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        pub enum $field_enum {
            $($name($type),)+
            $($part(<$part_type as Fields>::Field),)*
        }

        impl Fields for $record {
            type Field = $field_enum;

            fn changes_since(self, before: &Self) -> Vec<$field_enum> {
                let Self { $($name,)+ $($part,)* } = self;
                let mut changes = Vec::new();
                $(if $name != before.$name {
                    changes.push($field_enum::$name($name));
                })+
                $(changes.extend($part.changes_since(&before.$part).into_iter().map($field_enum::$part));)*
                changes
            }

            fn set(&mut self, field: $field_enum) {
                match field {
                    $($field_enum::$name(value) => self.$name = value,)+
                    $($field_enum::$part(field) => self.$part.set(field),)*
                }
            }
        }
    };
}
pub(super) use fields;
