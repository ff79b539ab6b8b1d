//! The functions that the `tool` trigger offers the model, and its calls of them.

use serde_json::{Value, json};

use crate::report::Coverage;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Function {
    Search,
    Read,
}

/// The proxy's functions, under names that none of the client's has.
#[derive(Debug, Clone)]
pub(crate) struct Tools {
    prefix: String,
}

/// A call that the proxy has answered.
#[derive(Debug)]
pub(crate) struct AnsweredCall {
    /// As it goes back to the model, with any signature.
    pub call: Value,
    /// `None` if the call could not be carried out.
    pub passages: Option<Vec<usize>>,
    pub coverage: Coverage,
}

impl Function {
    const ALL: [Self; 2] = [Self::Search, Self::Read];

    const fn name(self) -> &'static str {
        match self {
            Self::Search => "search_documents",
            Self::Read => "read_document",
        }
    }

    pub(crate) fn parameter(self) -> &'static str {
        match self {
            Self::Search => "query",
            Self::Read => "name",
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Search => "Search the user's documents for one fact that you have not been given.",
            Self::Read => "Read a whole document or section, given its title or file name.",
        }
    }
}

impl Tools {
    pub(crate) fn beside(taken: &[&str]) -> Self {
        let mut tools = Self { prefix: String::new() };
        while taken.iter().any(|name| tools.function(name).is_some()) {
            tools.prefix += "ragsplice_";
        }
        tools
    }

    pub(crate) fn function(&self, name: &str) -> Option<Function> {
        Function::ALL.into_iter().find(|function| name.strip_prefix(&self.prefix) == Some(function.name()))
    }

    /// The functions' names, unless they have a prefix.
    pub(crate) fn plain_names(&self) -> &'static [&'static str] {
        const NAMES: [&str; 2] = [Function::Search.name(), Function::Read.name()];
        if self.prefix.is_empty() { &NAMES } else { &[] }
    }

    pub(crate) fn definitions(&self) -> [Value; 2] {
        Function::ALL.map(|function| {
            let (name, parameter) = (format!("{}{}", self.prefix, function.name()), function.parameter());
            let parameters =
                json!({"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]});
            let function = json!({"name": name, "description": function.description(), "parameters": parameters});
            json!({"type": "function", "function": function})
        })
    }
}
