package gale.host;

import java.util.Map;
import javax.security.auth.Subject;

/** Keeps the topology's credentials in a Subject, through Storm's own plug-ins of topology.auto-credentials. */
final class Credentials {
    static final String LOGIN_CONFIG = "java.security.auth.login.config";

    private static final String UTILS = "org.apache.storm.security.auth." + (Adapter.STORM_2 ? "ClientAuthUtils" : "AuthUtils");

    private Object plugins;
    private Subject subject;

    synchronized Subject login(Map<String, Object> conf, Map<String, String> credentials) {
        plugins = Release.callStatic(UTILS, Adapter.STORM_2 ? "getAutoCredentials" : "GetAutoCredentials", conf);
        subject = (Subject) Release.callStatic(UTILS, "populateSubject", null, plugins, credentials);
        return subject;
    }

    synchronized void update(Map<String, String> credentials) {
        if (subject != null) {
            Release.callStatic(UTILS, "updateSubject", subject, plugins, credentials);
        }
    }
}
