//! The OpenShift provider.
