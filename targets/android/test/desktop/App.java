package desktop;

import android.content.ContextWrapper;
import android.content.res.AssetManager;
import java.nio.file.Path;
import java.util.Map;

/** A Context with the module's assets, of which some may be replaced. */
final class App extends ContextWrapper {
    static final Path ASSETS = Path.of(".cache/android/module/src/main/assets");
    private final Map<String, Path> replaced;

    App() { this(Map.of()); }

    App(Map<String, Path> replaced) {
        super(null);
        this.replaced = replaced;
    }

    @Override public AssetManager getAssets() {
        return new AssetManager(name -> replaced.getOrDefault(name, ASSETS.resolve(name)));
    }
}
