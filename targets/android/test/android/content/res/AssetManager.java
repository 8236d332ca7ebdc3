package android.content.res;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Function;

/** Stands in for Android's, with ordinary files. */
public record AssetManager(Function<String, Path> locate) {
    public InputStream open(String name) throws IOException {
        return Files.newInputStream(locate.apply(name));
    }
}
