//! Former names, kept until their last user has switched. Delete this file then.

#[deprecated(note = "use Participation")]
pub type Role<'a> = crate::Participation<'a>;

impl crate::Job {
    #[deprecated(note = "use invalid_key")]
    pub fn broken(&self, key: &str, problem: &dyn std::fmt::Display) -> crate::Failure {
        self.invalid_key(key, problem)
    }

    #[deprecated(note = "use redactor")]
    pub fn masker(&self) -> &visor_host::Redactor {
        self.redactor()
    }
}

impl crate::Engine {
    #[deprecated(note = "use redactor")]
    pub fn masker(&self) -> &visor_host::Redactor {
        self.redactor()
    }
}
