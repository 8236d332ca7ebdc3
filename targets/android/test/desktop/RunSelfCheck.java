package desktop;

import ai.onnxruntime.OrtEnvironment;
import palmedge.android.SelfCheck;

/** Prints the self-check and the onnxruntime that ran it. */
public final class RunSelfCheck {
    public static void main(String[] args) {
        SelfCheck check = new SelfCheck(new App());
        System.out.println("onnxruntime " + OrtEnvironment.getEnvironment().getVersion() + "\n" + check);
        System.exit(check.isPassed() ? 0 : 1);
    }
}
