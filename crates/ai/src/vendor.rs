//! The vendors of models, with their environment variables, API addresses and default models.

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// A vendor of models. If a step names none, the first in this order whose key is set is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Vendor {
    #[strum(to_string = "google", serialize = "gemini")]
    Google,
    Anthropic,
    OpenAi,
    Bedrock,
}

pub(crate) struct VendorProfile {
    pub default_model: &'static str,
    /// The environment variables that may hold the vendor's API key. The first that is set is used.
    pub key_variables: &'static [&'static str],
    pub url_variables: &'static [&'static str],
    pub default_url: &'static str,
}

impl Vendor {
    pub(crate) fn profile(self) -> &'static VendorProfile {
        match self {
            Self::Google => &VendorProfile {
                default_model: "gemini-3.8-flash",
                key_variables: &["GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
                url_variables: &["GOOGLE_API_URL", "LLM_BASE_URL"],
                default_url: "https://generativelanguage.googleapis.com/v1beta",
            },
            Self::Anthropic => &VendorProfile {
                default_model: "claude-sonnet-5-5",
                key_variables: &["ANTHROPIC_API_KEY", "CLAUDE_CODE_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
                url_variables: &["ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL", "LLM_BASE_URL"],
                default_url: "https://api.anthropic.com/v1",
            },
            Self::OpenAi => &VendorProfile {
                default_model: "gpt-6.1-sol",
                key_variables: &["OPENAI_API_KEY"],
                url_variables: &["OPENAI_API_URL", "OPENAI_BASE_URL", "LLM_BASE_URL"],
                default_url: "https://api.openai.com/v1",
            },
            Self::Bedrock => &VendorProfile {
                default_model: "global.anthropic.claude-sonnet-5-5",
                key_variables: &["AWS_BEDROCK_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"],
                url_variables: &["AWS_BEDROCK_BASE_URL", "LLM_BASE_URL"],
                default_url: "https://bedrock-runtime.{region}.amazonaws.com",
            },
        }
    }

    /// Names the environment variables that hold this vendor's credentials, for error messages.
    pub fn credential_names(self) -> &'static str {
        match self {
            Self::Bedrock => {
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (or AWS_BEDROCK_API_KEY), with AWS_REGION"
            }
            _ => self.profile().key_variables[0],
        }
    }
}
