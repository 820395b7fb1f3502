//! Every kind of credential that the manual lists is reported, and redacted.

use std::collections::BTreeSet;

use visor_host::Redactor;

use super::{SCAN, findings};
use crate::support::Project;

const MANUAL: &str = include_str!("../../../docs/scan.md");

/// A rule, and a sample for it. `<a9>` stands for nine random letters and digits, `l` for small ones, `U` for
/// capital ones, `h` for hexadecimal digits and `d` for decimal ones.
const SAMPLES: &str = "\
1password-token ops_eyJ<a250>
age-key AGE-SECRET-KEY-1<U58>
airtable-token pat<a14>.<h64>
algolia-key ALGOLIA_ADMIN_KEY=<h32>
alibaba-access-key LTAI<a20>
anthropic-key sk-ant-api03-<a93>AA
artifactory-token AKCp<a69>
atlassian-token ATATT3<a177>=<h8>
aws-access-key AKIA<U16>
aws-secret-key aws_secret_access_key = <a40>
aws-secret-key \\\"awsSecretKey\\\":\\\"<a40>\\\"
azure-client-secret <a3>8Q~<a34>
azure-key <a52>JQQJ99<a26>
azure-sas-token ?sp=rw&sv=2022-11-02&sr=c&sig=<a43>%3D
azure-shared-access-key SharedAccessKeyName=root;SharedAccessKey=<a43>=
azure-storage-key AccountName=shop;AccountKey=<a86>==;
bedrock-key ABSKQmVkcm9ja0FQSUtleS<a108>
bitbucket-token ATBB<a24><h8>
bitbucket-token BBDC-<a44>
braintree-token access_token$production$<l16>$<h32>
brevo-key xkeysib-<h64>-<a16>
buildkite-token bkua_<h40>
cerebras-key csk-<l48>
circleci-token CCIPAT_<a22>_<h40>
clojars-token CLOJARS_<h60>
cloudflare-token cfut_<a40><h8>
cloudflare-token CLOUDFLARE_API_TOKEN=<a40>
cohere-key cohere_api_key: <a40>
cohere-key cohere.Client('<a40>')
crates-io-token cio<a32>
database-password mongodb+srv://shop:<a16>@cluster0.k3x9q.mongodb.net/shop
database-password Server=shop.database.windows.net;User ID=app;Password=<a16>;
databricks-token dapi<h32>
datadog-key DD_API_KEY=<h32>
deepseek-key deepseekApiKey = 'sk-<h32>'
deepseek-key OpenAI(api_key='sk-<h32>', base_url='https://api.deepseek.com')
digitalocean-token dop_v1_<h64>
discord-token MT<a24>.<a6>.<a38>
discord-token DISCORD_TOKEN=<a24>.<a6>.<a27>
discord-webhook https://discord.com/api/webhooks/<d19>/<a68>
docker-hub-token dckr_pat_<a27>
doppler-token dp.st.prd.<a43>
dropbox-token sl.<a140>
dynatrace-token dt0c01.<U24>.<U64>
elevenlabs-key ELEVENLABS_API_KEY=sk_<h48>
facebook-token EAAG<a180>
facebook-token FACEBOOK_APP_SECRET=<h32>
figma-token figd_<a40>
fly-token FlyV1 fm2_<a200>
fly-token fo1_<a43>
github-client-secret GITHUB_CLIENT_SECRET=<h40>
github-token github_pat_<a22>_<a59>
gitlab-token glpat-<a20>
gitlab-token GR1348941<a20>
google-api-key AIza<a35>
google-client-secret GOCSPX-<a28>
google-oauth-token ya29.<a160>
google-oauth-token 1//0<a99>
grafana-token glsa_<a32>_<h8>
grafana-token glc_<a120>
groq-key gsk_<a52>
heroku-key HRKU-AA<a58>
heroku-key HEROKU_API_KEY=<h8>-<h4>-<h4>-<h4>-<h12>
hugging-face-token hf_<a34>
langfuse-key sk-lf-<h8>-<h4>-<h4>-<h4>-<h12>
langsmith-key lsv2_pt_<h32>_<h10>
linear-key lin_api_<a40>
mailchimp-key <h32>-us14
mailgun-key api:key-<h32>
mailgun-key MAILGUN_API_KEY=<h32>-<h8>-<h8>
mapbox-token sk.eyJ<a60>.<a22>
mistral-key MISTRAL_API_KEY=<a32>
mistral-key Mistral(timeout=5, api_key='<a32>')
mongodb-atlas-secret mdb_sa_sk_<a40>
neon-key napi_<l64>
netlify-token nfp_<a36>
new-relic-key NRAK-<U27>
notion-token secret_<a43>
notion-token ntn_<d11><a35>
npm-token npm_<a36>
npm-token :_authToken=<h8>-<h4>-<h4>-<h4>-<h12>
nuget-key oy2<l43>
nvidia-key nvapi-<a64>
okta-token OKTA_API_TOKEN=00<a40>
openai-key sk-proj-<a156>
openrouter-key sk-or-v1-<h64>
openshift-token sha256~<a43>
paddle-key pdl_live_apikey_<l26>_<a22>_<a3>
perplexity-key pplx-<a48>
pinecone-key pcsk_<a6>_<a63>
planetscale-token pscale_pw_<a43>
posthog-key phx_<a47>
postman-key PMAK-<h24>-<h34>
private-key client-key-data: LS0tLS1CRUdJTiBSU0EgUFJJVkFU<a400>
pulumi-token pul-<h40>
pypi-token pypi-AgEIcHlwaS5vcmc<a150>
render-key rnd_<a28>
replicate-token r8_<a37>
resend-key re_<a8>_<a24>
rubygems-key rubygems_<h48>
sendgrid-key SG.<a22>.<a43>
sentry-token sntrys_eyJ<a120>_<a43>
sentry-token sntryu_<h64>
shopify-token shpat_<h32>
slack-token xoxb-<d12>-<d13>-<a24>
slack-webhook https://hooks.slack.com/services/T<U8>/B<U8>/<a24>
slack-webhook https:\\/\\/hooks.slack.com\\/services\\/T<U8>\\/B<U8>\\/<a24>
slack-webhook https://hooks.slack.com/triggers/T<U8>/<d13>/<h32>
snyk-token SNYK_TOKEN=<h8>-<h4>-<h4>-<h4>-<h12>
sonar-token squ_<h40>
sourcegraph-token sgp_<h16>_<h40>
square-token sq0csp-<a43>
square-token EAAA<a60>
stripe-key sk_live_<a99>
supabase-key sb_secret_<a22>_<a8>
supabase-key sbp_<h40>
supabase-key eyJ<a33>.eyJ<a61>c2VydmljZV9yb2xl<a50>.<a43>
tailscale-key tskey-auth-k<a11>CNTRL-<a32>
tavily-key tvly-dev-<a32>
teams-webhook https://a.webhook.office.com/webhookb2/<h8>-<h4>@<h8>-<h4>/IncomingWebhook/<h32>/<h8>-<h27>
telegram-token https://api.telegram.org/bot<d10>:AA<a33>/getMe
telegram-token TELEGRAM_BOT_TOKEN=<d10>:<a35>
terraform-token <a14>.atlasv1.<a67>
together-key tgp_v1_<a43>
twilio-key account_sid = 'AC<h16><h16>'; auth_token = '<h32>'
twilio-key TWILIO_AUTH_TOKEN=<h32>
vault-token hvs.<a95>
vercel-token vcp_<a56>
wandb-key wandb_v1_<a77>
wandb-key WANDB_API_KEY=<h40>
x-bearer-token AAAAAAAAAAAAAAAAAAAAA<a38>%3D<a50>
xai-key xai-<a80>";

/// Keys that vendors tell their users to publish, and hashes.
const HARMLESS: &str = "\
pk_live_<a99>
sk_test_<a99>
pk.eyJ<a60>.<a22>
sb_publishable_<a31>
SUPABASE_ANON_KEY=eyJ<a33>.eyJ<a120>.<a43>
https://<h32>@o<d6>.ingest.sentry.io/<d7>
ALGOLIA_SEARCH_KEY=<h32>
phc_<a43>
pubkey-<h32>
TWILIO_ACCOUNT_SID=AC<h32>
DATADOG_CLIENT_TOKEN=pub<h32>
postgres://shop:<a16>@localhost/shop
cloudflare/wrangler-action@<h40>
checksum = <h64>";

/// Fills in the random parts of `sample`. Returns the text, and the longest of those parts.
fn filled(sample: &str, rng: &mut fastrand::Rng) -> (String, String) {
    let (mut text, mut longest) = (String::new(), String::new());
    for piece in sample.split('<') {
        let Some((form, rest)) = piece.split_once('>') else {
            text += piece;
            continue;
        };
        let character = |_| match &form[..1] {
            "a" => rng.alphanumeric(),
            "l" => rng.digit(36),
            "U" => rng.digit(36).to_ascii_uppercase(),
            "h" => rng.digit(16),
            _ => rng.digit(10),
        };
        let part: String = (0..form[1..].parse::<usize>().unwrap()).map(character).collect();
        text.extend([&part, rest]);
        if part.len() > longest.len() {
            longest = part;
        }
    }
    (text, longest)
}

#[test]
fn every_kind_in_the_manual_is_reported_and_redacted_and_public_keys_are_not_reported() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (rules, samples): (Vec<_>, Vec<_>) = SAMPLES.lines().map(|row| row.split_once(' ').unwrap()).unzip();
    let (lines, secrets): (Vec<_>, Vec<_>) = samples.iter().map(|sample| filled(sample, &mut rng)).unzip();
    let project = Project::with_config(SCAN);
    project.repo.write("keys", lines.join("\r\n")).write("public", filled(HARMLESS, &mut rng).0);

    let ran = project.run(&[]).exits(1);
    let expected: Vec<_> = (1..).zip(&rules).map(|(line, rule)| format!("scan/{rule} keys:{line}")).collect();
    assert_eq!(findings(&ran), expected);
    assert!(
        ran.step("scan")["issues"].as_array().unwrap().iter().all(|found| found["severity"] == "critical")
    );

    let redacted = Redactor::default().redact(&lines.join("\n"));
    let shown: Vec<_> = secrets.iter().filter(|secret| redacted.contains(*secret)).collect();
    assert!(shown.is_empty(), "{shown:?}");

    let section = MANUAL.split("\n## ").find(|section| section.starts_with("Kinds of credential")).unwrap();
    let rows = section.lines().filter(|line| line.starts_with('|'));
    let listed: BTreeSet<_> = rows.flat_map(|row| row.split('`').skip(1).step_by(2)).collect();
    assert_eq!(listed, BTreeSet::from_iter(rules));
    assert!(section.contains(&format!("{} rules", listed.len())), "{}", listed.len());
}
