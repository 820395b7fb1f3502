//! The kinds of credential that `scan` reports and that redaction hides.
//!
//! A row gives the id of the rule, the name for messages, and the shape. Reports store the ids, so they never
//! change. If two rows match at the same place, the earlier one counts. The manual lists every id.
//!
//! Keys that are meant to be published, such as Stripe's `pk_` and Mapbox's `pk.`, have no row.

use super::checksum::Checksum;
use super::shape::{CredentialKind, labelled, marked, prefixed};

const UUID: &str = r"\h{8}-\h{4}-\h{4}-\h{4}-\h{12}";

/// The hosts of managed databases. A password for any other host is too often a local default.
const MANAGED_DATABASES: &str = ".mongodb.net .rds.amazonaws.com .neon.tech .supabase.co .supabase.com .upstash.io \
    .redislabs.com .redis-cloud.com .aivencloud.com .db.ondigitalocean.com .database.azure.com .database.windows.net \
    .cockroachlabs.cloud .rlwy.net -postgres.render.com";

/// What precedes the secret lines of a key in PEM's format, or in PuTTY's.
pub(super) static PRIVATE_KEY: CredentialKind = marked(
    "private-key",
    "private key",
    "PRIVATE Private-Lines",
    r"-----BEGIN (?:[A-Z0-9]+ )*PRIVATE KEY(?: BLOCK)?-----|Private-Lines: \d+",
);

#[rustfmt::skip]
pub(super) static TOKENS: &[CredentialKind] = &[
    // Code hosts, and the tools around them.
    // A GitHub App's installation token is the App's id and a JWT. The next row would match only a part of it.
    prefixed("github-token", "GitHub token", "ghs_", r"[\w-]{8,}\.[\w-]{8,}\.[\w-]{16,}|\d+_[\w.-]{30,}[\w-]"),
    prefixed("github-token", "GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"\a{36,}").with(Checksum::Base62),
    prefixed("github-token", "GitHub token", "github_pat_", r"\w{70,}"),
    labelled("github-client-secret", "GitHub OAuth client secret", "github_client githubClient", r"\h{40}"),
    prefixed("gitlab-token", "GitLab token", "glpat- glrt- gldt- glptt- gloas- glagent- glsoat- glcbt- glft- glimt-",
        r"[\w-]{20,}(?:\.(?:[a-z0-9]{2}\.)?[a-z0-9]{9}\b)?").with(Checksum::GitLab),
    prefixed("gitlab-token", "GitLab token", "GR1348941", r"[\w-]{20,}"),
    prefixed("atlassian-token", "Atlassian API token", "ATATT3 ATCTT3", r"[\w=-]{100,}").with(Checksum::Atlassian),
    prefixed("bitbucket-token", "Bitbucket app password", "ATBB", r"\a{24}\h{8}\b").with(Checksum::Atlassian),
    prefixed("bitbucket-token", "Bitbucket access token", "BBDC-", r"[\a+/]{40,}"),
    prefixed("circleci-token", "CircleCI token", "CCIPAT_ CCIPRJ_", r"\a{20,24}_[a-z0-9]{40}\b"),
    prefixed("buildkite-token", "Buildkite token", "bkua_ bkaa_ bkct_ bkar_", r"[\w-]{40,}"),
    prefixed("sonar-token", "SonarQube token", "squ_ sqp_ sqa_", r"\h{40}\b"),
    prefixed("sourcegraph-token", "Sourcegraph token", "sgp_", r"(?:\h{16}_|local_)?\h{40}\b"),
    prefixed("postman-key", "Postman API key", "PMAK-", r"\h{24}-\h{34}\b"),
    labelled("snyk-token", "Snyk token", "snyk", UUID),

    // Package registries.
    prefixed("npm-token", "npm token", "npm_", r"\a{36,}").with(Checksum::Base62),
    marked("npm-token", "legacy npm token", "_authToken npm_token",
        r"(?i:_authToken|npm_token)\=(\h{8}-\h{4}-\h{4}-\h{4}-\h{12})\b"),
    // The prefixes go on with the Base64 of `pypi.org` and of `test.pypi.org`.
    prefixed("pypi-token", "PyPI token", "pypi-AgEIcHlwaS5vcmc pypi-AgENdGVzdC5weXBpLm9yZw", r"[\w-]{50,}"),
    prefixed("rubygems-key", "RubyGems API key", "rubygems_", r"\h{48}\b"),
    prefixed("crates-io-token", "crates.io token", "cio", r"\a{32}\b"),
    prefixed("nuget-key", "NuGet API key", "oy2", r"[a-z0-9]{43}\b"),
    prefixed("clojars-token", "Clojars token", "CLOJARS_", r"[a-z0-9]{60}\b"),
    prefixed("docker-hub-token", "Docker Hub token", "dckr_pat_ dckr_oat_", r"[\w-]{27,}"),
    prefixed("artifactory-token", "Artifactory token", "AKCp cmVmdGtu", r"\a{56,70}\b"),

    // Clouds and hosting.
    prefixed("aws-access-key", "AWS access key", "AKIA ASIA", r"[A-Z0-9]{16}\b"),
    marked("aws-secret-key", "AWS secret key", "secret",
        r"(?i:secret[_.-]?access[_.-]?key|aws[_.-]?secret(?:[_.-]?key)?)\=([\a/+]{40})(?:[^\a/+]|$)"),
    prefixed("google-api-key", "Google API key", "AIza", r"[\w-]{35,}"),
    prefixed("google-client-secret", "Google OAuth client secret", "GOCSPX-", r"[\w-]{28,}"),
    prefixed("google-oauth-token", "Google OAuth access token", "ya29.", r"(?:[a-z]\.)?[\w-]{50,}"),
    prefixed("google-oauth-token", "Google OAuth refresh token", "1//0", r"[\w-]{80,}"),
    marked("azure-storage-key", "Azure storage or Cosmos DB key", "accountkey AccountKey accountKey account_key storage_key",
        r"(?i:account_?key|storage_key)\=([\a+/]{86}==)"),
    marked("azure-shared-access-key", "Azure shared access key", "SharedAccessKey=", r"SharedAccessKey=([\a+/]{43}=)"),
    marked("azure-sas-token", "Azure shared access signature", "sv=20",
        r#"sv=20\d\d-\d\d-\d\d[^\s"']*?sig=((?:[\a+/]|%2[BbFf]){43}(?:=|%3[Dd]))"#),
    marked("azure-client-secret", "Microsoft Entra client secret", "7Q~ 8Q~", r"([\w~.-]{3}[78]Q~[\w~.-]{31,34})"),
    // Azure DevOps, Azure OpenAI and other services share this format.
    marked("azure-key", "Azure service key", "JQQJ99", r"(\a{52}JQQJ99\a{26,30})"),
    prefixed("alibaba-access-key", "Alibaba Cloud access key", "LTAI", r"\a{17,21}\b"),
    prefixed("digitalocean-token", "DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", r"\h{64}\b"),
    prefixed("cloudflare-token", "Cloudflare token", "cfut_ cfat_ cfk_", r"\a{40}\h{8}\b"),
    labelled("cloudflare-token", "Cloudflare token", "cloudflare cf_api", r"[\w-]{40}|\h{37}"),
    prefixed("heroku-key", "Heroku API key", "HRKU-", r"[\w-]{36,}"),
    labelled("heroku-key", "Heroku API key", "heroku", UUID),
    prefixed("vercel-token", "Vercel token", "vcp_ vci_ vca_ vcr_ vck_", r"[\w-]{56,}"),
    prefixed("netlify-token", "Netlify token", "nfp_", r"\a{36}\b"),
    prefixed("fly-token", "Fly.io token", "fm2_ fm1a_ fm1r_", r"[\a+/]{100,}={0,2}"),
    prefixed("fly-token", "Fly.io token", "fo1_", r"[\w-]{43,}"),
    prefixed("render-key", "Render API key", "rnd_", r"\a{28}\b"),
    prefixed("openshift-token", "OpenShift token", "sha256~", r"[\w-]{43,}"),
    prefixed("tailscale-key", "Tailscale key", "tskey-", r"[a-z]+-(\a{8,24}-\a{20,})"),
    marked("terraform-token", "HCP Terraform token", ".atlasv1.", r"(\a{14}\.atlasv1\.[\w=-]{60,})"),
    prefixed("pulumi-token", "Pulumi token", "pul-", r"\h{40}\b"),

    // Stores of secrets, and keys that people generate themselves.
    prefixed("vault-token", "Vault token", "hvs. hvb. hvr.", r"[\w-]{24,}"),
    prefixed("doppler-token", "Doppler token", "dp.pt. dp.st. dp.sa. dp.ct. dp.scim. dp.audit.", r"(?:[\w-]{2,35}\.)?(\a{40,44})\b"),
    prefixed("1password-token", "1Password service account token", "ops_eyJ", r"[\w+/-]{200,}={0,2}"),
    prefixed("age-key", "age secret key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{58}\b"),
    // A PEM key in Base64, as in a kubeconfig. The prefixes encode `-----BEGIN`, and the start of each header.
    prefixed("private-key", "private key",
        "LS0tLS1CRUdJTiBSU0EgUFJJVkFU LS0tLS1CRUdJTiBFQyBQUklWQVRF LS0tLS1CRUdJTiBQUklWQVRF LS0tLS1CRUdJTiBPUEVOU1NIIFBS",
        r"[\a+/]{120,}={0,2}"),

    // Databases.
    marked("database-password", "database password", MANAGED_DATABASES,
        r#"(?:postgres(?:ql)?|mysql|mongodb|rediss?)(?:\+\w+)?:\/\/[\w.%@-]*:([[:graph:]--["'`<>\\,/]]{8,})@[\w.-]+\m\b"#),
    marked("database-password", "database password", MANAGED_DATABASES,
        r#"\m\b[^\n"'`]*?[?&; ](?i:password|pwd)=([[:graph:]--["'`<>\\,;&]]{8,})"#),
    prefixed("mongodb-atlas-secret", "MongoDB Atlas service account secret", "mdb_sa_sk_", r"[\w-]{40,}"),
    prefixed("supabase-key", "Supabase secret key", "sb_secret_", r"[\w-]{31,}"),
    prefixed("supabase-key", "Supabase access token", "sbp_", r"[a-z0-9]{40}\b"),
    // A JWT that holds `service_role`, in each of its three forms in Base64. The `anon` key is public.
    marked("supabase-key", "Supabase service role key", "c2VydmljZV9yb2xl NlcnZpY2Vfcm9sZ zZXJ2aWNlX3JvbG",
        r"(eyJ[\w-]+\.e[\w-]+(?:c2VydmljZV9yb2xl|NlcnZpY2Vfcm9sZ|zZXJ2aWNlX3JvbG)[\w-]*\.[\w-]{40,})"),
    prefixed("planetscale-token", "PlanetScale token or password", "pscale_tkn_ pscale_pw_ pscale_oauth_", r"[\w=-]{32,}"),
    prefixed("neon-key", "Neon API key", "napi_", r"\a{64}\b"),
    prefixed("databricks-token", "Databricks token", "dapi", r"\h{32}(?:-\d)?\b"),
    prefixed("pinecone-key", "Pinecone API key", "pcsk_", r"\a{5,6}_\a{63}\b"),

    // Models.
    prefixed("anthropic-key", "Anthropic API key", "sk-ant-", r"[a-z]+\d{2,3}-([\w-]{40,})"),
    prefixed("openai-key", "OpenAI API key", "sk-proj- sk-svcacct- sk-admin-", r"[\w-]{40,}"),
    prefixed("openai-key", "OpenAI API key", "sk-", r"\a{48}\b"),
    prefixed("openrouter-key", "OpenRouter API key", "sk-or-v1-", r"[a-f0-9]{64,}"),
    prefixed("bedrock-key", "Amazon Bedrock API key", "ABSK", r"QmVkcm9ja0FQSUtleS[\a+/]{60,}={0,2}"),
    prefixed("groq-key", "Groq API key", "gsk_", r"\a{52,}"),
    prefixed("xai-key", "xAI API key", "xai-", r"\a{80,}"),
    prefixed("hugging-face-token", "Hugging Face token", "hf_ api_org_", r"\a{34}\b"),
    prefixed("perplexity-key", "Perplexity API key", "pplx-", r"\a{48}\b"),
    prefixed("replicate-token", "Replicate token", "r8_", r"\a{37}\b"),
    prefixed("cerebras-key", "Cerebras API key", "csk-", r"[a-z0-9]{48}\b"),
    prefixed("nvidia-key", "NVIDIA API key", "nvapi-", r"[\w-]{60,}"),
    prefixed("together-key", "Together AI API key", "tgp_v1_", r"[\w-]{43,}"),
    prefixed("langsmith-key", "LangSmith API key", "lsv2_pt_ lsv2_sk_", r"\h{32}_\h{10}\b"),
    prefixed("langfuse-key", "Langfuse secret key", "sk-lf-", UUID),
    prefixed("tavily-key", "Tavily API key", "tvly-", r"(?:dev-|prod-)?(\a{32,})"),
    prefixed("wandb-key", "Weights & Biases API key", "wandb_v1_", r"\w{77}\b"),
    labelled("wandb-key", "Weights & Biases API key", "wandb", r"\h{40}"),
    labelled("deepseek-key", "DeepSeek API key", "deepseek DeepSeek", r"sk-\h{32}"),
    // DeepSeek is called through OpenAI's client, with another address.
    marked("deepseek-key", "DeepSeek API key", "api.deepseek.com", r"(sk-\h{32})\b[^()]{1,60}\m|\m[^()]{1,60}(sk-\h{32})\b"),
    labelled("mistral-key", "Mistral API key", "mistral", r"\a{32}"),
    labelled("cohere-key", "Cohere API key", "cohere", r"\a{40}"),
    labelled("elevenlabs-key", "ElevenLabs API key", "elevenlabs ElevenLabs", r"sk_\h{48}"),

    // Chat, mail and social networks.
    prefixed("slack-token", "Slack token", "xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", r"\d+-[\a-]{24,}"),
    prefixed("slack-webhook", "Slack webhook URL", "hooks.slack.com",
        r"\/(?:services\/T\w+\/B\w+|triggers\/[TE]\w+\/\d+|workflows\/T\w+\/A\w+\/\d+)\/(\a{23,})"),
    prefixed("discord-webhook", "Discord webhook URL", "discord.com discordapp.com",
        r"\/api\/webhooks\/\d{17,20}\/([\w-]{60,})"),
    // The token starts with the bot's numeric id in Base64.
    prefixed("discord-token", "Discord bot token", "MT Mj Mz ND NT Nj Nz OD OT", r"\a{22,26}\.[\w-]{6}\.[\w-]{27,}"),
    labelled("discord-token", "Discord bot token", "discord", r"\a{24,28}\.[\w-]{6}\.[\w-]{27,}"),
    marked("telegram-token", "Telegram bot token", ":AA", r"((?:bot)?\d{8,10}:AA[\w-]{32,33})(?:[^\w-]|$)"),
    labelled("telegram-token", "Telegram bot token", "telegram", r"\d{8,10}:[\w-]{35}"),
    marked("teams-webhook", "Microsoft Teams webhook URL", "/IncomingWebhook",
        r"office\.com\/webhook(?:b2)?\/[\h@-]+\/IncomingWebhook\/(\h{32}\/(?:[\w-]|\/){36,})"),
    prefixed("twilio-key", "Twilio API key", "SK", r"\h{32}\b"),
    labelled("twilio-key", "Twilio auth token", "twilio", r"\h{32}"),
    // The secret that follows the id of an account or of a key.
    marked("twilio-key", "Twilio secret", r#""AC 'AC =AC "SK 'SK =SK account_sid accountSid AccountSid"#,
        r#"\b(?:AC|SK)\h{32}(?:["'],\s*["']|:|[^()]{1,60}?(?i:token|secret)\=)(\a{32})\b"#),
    prefixed("sendgrid-key", "SendGrid API key", "SG.", r"[\w-]{22}\.[\w-]{43,}"),
    prefixed("mailgun-key", "Mailgun API key", "key-", r"[a-z0-9]{32}\b"),
    labelled("mailgun-key", "Mailgun API key", "mailgun", r"\h{32}-\h{8}-\h{8}"),
    marked("mailchimp-key", "Mailchimp API key", "-us1 -us2 -us3 -us4 -us5 -us6 -us7 -us8 -us9", r"([a-f0-9]{32}-us\d{1,2})\b"),
    prefixed("brevo-key", "Brevo API key", "xkeysib- xsmtpsib-", r"\h{64}-\a{16}\b"),
    prefixed("resend-key", "Resend API key", "re_", r"\a{8}_\a{24}\b"),
    prefixed("facebook-token", "Facebook access token", "EAA", r"[B-Z]\a{90,}"),
    marked("facebook-token", "Facebook app secret", "facebook fb_app",
        r"(?i:(?:facebook|fb)[_.-]?(?:app|client)?[_.-]?secret)\=(\h{32})\b"),
    prefixed("x-bearer-token", "X bearer token", "AAAAAAAAAAAAAAAAAAAAA", r"[\a%]{20,60}%3D(\a{50})\b"),

    // Payments and shops.
    prefixed("stripe-key", "Stripe live key", "sk_live_ rk_live_", r"\a{24,}"),
    prefixed("stripe-key", "Stripe webhook secret", "whsec_", r"\a{32,}"),
    prefixed("square-token", "Square token", "sq0atp- sq0csp-", r"[\w-]{22,}"),
    prefixed("square-token", "Square token", "EAAA", r"([\w-]{60})(?:[^\w+/=-]|$)"),
    prefixed("braintree-token", "Braintree access token", "access_token$production$", r"[a-z0-9]{16}\$\h{32}\b"),
    prefixed("paddle-key", "Paddle API key", "pdl_live_apikey_", r"[a-z0-9]{26}_\a{22}_\a{3}\b"),
    prefixed("shopify-token", "Shopify token", "shpat_ shpca_ shppa_ shpss_", r"\h{32}\b"),

    // Monitoring.
    prefixed("sentry-token", "Sentry auth token", "sntrys_", r"eyJ[\a+/=]{40,}_[\a+/]{43}"),
    prefixed("sentry-token", "Sentry auth token", "sntryu_", r"\h{64}\b"),
    prefixed("grafana-token", "Grafana service account token", "glsa_", r"\a{32}_\h{8}\b").with(Checksum::Grafana),
    prefixed("grafana-token", "Grafana token", "glc_ eyJrIjoi", r"[\a+/]{40,}={0,2}"),
    prefixed("new-relic-key", "New Relic user key", "NRAK-", r"[A-Z0-9]{27}\b"),
    labelled("datadog-key", "Datadog key", "datadog DataDog dd_api dd_app", r"\h{40}|\h{32}"),
    prefixed("dynatrace-token", "Dynatrace token", "dt0c01.", r"\a{24}\.\a{64}\b"),
    prefixed("posthog-key", "PostHog personal API key", "phx_", r"\w{41,}"),

    // Other services.
    prefixed("notion-token", "Notion token", "ntn_", r"\a{46}\b"),
    prefixed("notion-token", "Notion token", "secret_", r"\a{43}\b"),
    prefixed("linear-key", "Linear API key", "lin_api_", r"\a{40}\b"),
    prefixed("figma-token", "Figma token", "figd_", r"[\w-]{38,}"),
    prefixed("airtable-token", "Airtable token", "pat", r"\a{14}\.\h{64}\b"),
    prefixed("dropbox-token", "Dropbox access token", "sl.", r"(?:u\.)?[\w-]{130,}"),
    prefixed("mapbox-token", "Mapbox secret token", "sk.eyJ", r"[\w-]{40,}\.[\w-]{22,}"),
    labelled("okta-token", "Okta API token", "okta", r"00[\w-]{40}"),
    marked("algolia-key", "Algolia admin key", "algolia",
        r"(?i:algolia[_.-]?(?:admin|write)[_.-]?(?:api[_.-]?)?key)\=(\h{32})\b"),
];
