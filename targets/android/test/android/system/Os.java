package android.system;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Stands in for Android's. A desktop JVM cannot set variables, so this only records them. */
public final class Os {
    public static final Map<String, String> VARIABLES = new ConcurrentHashMap<>();

    public static void setenv(String name, String value, boolean overwrite) {
        VARIABLES.put(name, value);
    }
}
